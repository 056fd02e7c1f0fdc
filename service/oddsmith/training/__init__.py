"""From a table to a model: read, encode, split, fit, diagnose."""
