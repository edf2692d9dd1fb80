"""Where BFPF keeps what it can do without."""

from pathlib import Path


def cache_folder(name: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "bfpf", name)
