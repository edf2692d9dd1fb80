"""Teachers, which label a pool of texts: a head on a deep model's features, a trained model, a file or an LLM."""
