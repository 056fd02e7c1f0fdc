"""Send a file, get a served logistic regression."""

from importlib.metadata import version

__version__ = version("oddsmith")
