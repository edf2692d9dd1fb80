"""Top-level name for the config. The class sits beside the model so that it travels in checkpoints."""

from modeling_bfpf import BfpfConfig

__all__ = ["BfpfConfig"]
