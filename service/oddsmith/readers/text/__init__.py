"""Delimited text: the first lines settle the layout, then Arrow parses block by block."""
