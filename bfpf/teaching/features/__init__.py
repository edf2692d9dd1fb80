"""Texts in, vectors out. This is the one costly step, and it does not depend on the labels, so it is cached."""
