"""Structured pruning: fewer heads, fewer feed-forward units and a narrower residual stream, for one task."""
