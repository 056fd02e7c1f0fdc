"""A model as one HTML page. Only workers import this, and with it Matplotlib."""
