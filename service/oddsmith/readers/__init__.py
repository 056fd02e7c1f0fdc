"""Bytes in any format to a `Table`, which streams its rows as NumPy columns."""
