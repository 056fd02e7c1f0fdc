"""Where models, aliases and jobs are kept: the only state of the service."""
