"""Loading a saved model and predicting with it. An export is run without importing torch."""
