"""How good a model is: its scores, their intervals, comparisons and the report. None of it needs torch."""
