"""The types that travel over the wire."""
