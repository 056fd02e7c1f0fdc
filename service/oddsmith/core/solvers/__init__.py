"""The optimisers, and the choice among them."""
