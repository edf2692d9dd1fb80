"""Documents for pre-training, and the pairs of segments that are drawn from them."""
