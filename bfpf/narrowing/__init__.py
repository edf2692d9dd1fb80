"""The step `narrow`: a thinner model is cut from a wide one, and trained on its answers."""
