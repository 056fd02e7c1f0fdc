"""The fitted model: scoring, evaluation and the .npz format."""
