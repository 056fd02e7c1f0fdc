"""Bytes to typed columns to numeric blocks."""
