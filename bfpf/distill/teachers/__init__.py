"""Texts in, soft labels out: a head on deep features, a trained model, or a file."""
