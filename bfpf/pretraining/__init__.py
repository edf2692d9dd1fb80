"""Masked-LM and next-sentence pre-training."""
