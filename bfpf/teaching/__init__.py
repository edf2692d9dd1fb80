"""The step `teach`: a teacher labels the pool. It is a head on a deep model, a trained model, a file or an LLM."""
