"""The kinds of question that a model answers about a text. They need numpy alone."""
