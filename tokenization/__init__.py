"""The BFPF tokenizer; installed as `tokenization_bfpf`."""

from .tokenization_bfpf import BfpfTokenizer

__all__ = ["BfpfTokenizer"]
