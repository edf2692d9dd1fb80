"""The student, of any width: what it trains on, how it is narrowed, and its training."""
