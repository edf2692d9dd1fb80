"""Who said what of which text, for which target and when, and which of those answers wins."""
