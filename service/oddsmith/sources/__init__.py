"""Data that a request names by its place: in a folder or a bucket that the operator allows."""
