"""Rendering a model's report as one HTML page. Only workers import this, and with it Matplotlib."""
