"""`bfpf push`."""

from pathlib import Path

from huggingface_hub import errors
from huggingface_hub.utils import validate_repo_id

from ..inference.loading import open_predictor
from ..messages import InputError
from ..storage.download import is_shipped, locate
from ..storage.folders import Name
from ..storage.hub import upload
from ..storage.saving import recover


def push(model: Name, repo_id: str, *, private: bool = True, base_repo: str | None = None) -> str:
    """Uploads a saved folder's model files, and nothing else in it.

    Args:
        model: A local model folder, or `"bfpf"` for the base in the package.
        repo_id: The repository, as `your-name/model-name`.
        private: Make a new repository private, and refuse a public one. `False` is `--public`.
        base_repo: The repository that already holds an adapter's backbone. Without it, a local backbone is pushed
            as `<repo_id>-base`.

    Returns:
        The repository's address.
    """
    folder = locate(model) if is_shipped(model) else Path(model)
    recover(folder.resolve())
    if not folder.is_dir():
        raise InputError(f"{model}: no such model folder.")
    try:
        validate_repo_id(repo_id)
        open_predictor(folder)  # refuses a damaged model before anything is uploaded
        return upload(folder, repo_id, private, base_repo)
    except errors.HFValidationError as error:
        raise InputError(f"{error} Write it as your-name/model-name.") from error
    except (errors.HfHubHTTPError, errors.LocalTokenNotFoundError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"The Hub refused {repo_id} ({reason:.200}). Check the name, and `hf auth login`.") from error
