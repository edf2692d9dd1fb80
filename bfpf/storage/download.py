"""Finding a model by its name: a local folder, or a repository on the Hub. Code is never fetched."""

from functools import cache
from pathlib import Path

from ..messages import InputError, log
from .folders import EXPORT, MODEL_FILES, SHIPPED_BASE, Name
from .saving import recover

_ANSWER_SECONDS = 5
_FILES = [
    *(name for name in MODEL_FILES if not name.endswith((".py", ".png", ".md"))),
    *("vocab.txt", "special_tokens_map.json", "added_tokens.json", "vocab.json", "merges.txt", "*.model"),
    *("modules.json", "1_Pooling/config.json"),  # These mark a sentence-embedding model.
]
_PICKLED = ["pytorch_model.bin", "pytorch_model-*-of-*.bin", "pytorch_model.bin.index.json"]


def locate(name: Name) -> Path:
    """A model on the Hub has its owner in its name, so a mistyped folder is not sent there."""
    if is_shipped(name):
        from .shipped import base

        return base()
    path = Path(name)
    recover(path.resolve())
    if path.is_dir():
        return path
    if "/" not in str(name):
        raise InputError(f"{name}: no such model folder. A model on the Hub is named with its owner, as owner/{name}.")
    if path.is_absolute() or path.exists() or str(name).startswith("."):
        raise InputError(f"{name}: no such model folder.")
    return _download(str(name))


def is_shipped(name: Name) -> bool:
    """A folder of that name is `./bfpf`, or a `Path`."""
    return name == SHIPPED_BASE


@cache
def _download(repository: str) -> Path:
    from huggingface_hub import HfApi, constants, errors, snapshot_download

    try:
        # The client's own first request has no time limit, and a blocked Hub often stays silent.
        files = [file.rfilename for file in HfApi().model_info(repository, timeout=_ANSWER_SECONDS).siblings or ()]
        wanted = [name for name in _FILES if name != "model.onnx" or EXPORT in files]  # Other models have one too.
        pickled = [] if any(file.endswith(".safetensors") for file in files) else _PICKLED
        return Path(snapshot_download(repository, allow_patterns=wanted + pickled))
    except errors.HFValidationError as error:
        raise InputError(f"{repository}: no such model folder, and not the name of a model on the Hub.") from error
    except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
        if folder := _cached(repository):
            if not constants.HF_HUB_OFFLINE:
                log.info(f"The Hub did not give {repository}, so the cached copy is used.")
            return folder
        raise InputError(f"{repository}: {_explain(error)}") from error


def _cached(repository: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    weights = ("model.safetensors", "adapter_model.safetensors", "model.onnx", "model.safetensors.index.json")
    found = (try_to_load_from_cache(repository, name) for name in (*weights, *_PICKLED[::2]))
    return next((Path(file).parent for file in found if isinstance(file, str)), None)


def _explain(error: Exception) -> str:
    from huggingface_hub import errors

    causes = (error, error.__cause__)
    if any(isinstance(cause, errors.GatedRepoError) for cause in causes):
        return "this model is gated. Accept its terms on its Hub page, and run `hf auth login`."
    if any(isinstance(cause, errors.RepositoryNotFoundError) for cause in causes):
        return "not a model folder, and the Hub has no such model. Check the name, or run `hf auth login`."
    reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
    return (
        f"not a model folder, and not to be had from the Hub ({reason:.120}). Set HF_ENDPOINT to a mirror, or "
        "download the model elsewhere and give its local folder."
    )
