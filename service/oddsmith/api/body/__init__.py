"""Receiving a request's body."""
