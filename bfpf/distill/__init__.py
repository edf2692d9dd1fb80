"""Distillation: a teacher gives soft labels to a pool of texts, and a student learns from them."""
