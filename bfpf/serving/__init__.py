"""A trained model behind HTTP, in the Hugging Face inference protocol."""
