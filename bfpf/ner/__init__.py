"""Few-shot named-entity recognition."""
