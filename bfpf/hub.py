"""`bfpf push`."""

import shutil
import tempfile
from pathlib import Path

from huggingface_hub import HfApi, ModelCard, errors
from huggingface_hub.utils import validate_repo_id

from .cards import PLACEHOLDER
from .folders import MODEL_FILES, Name, read_json, write_json
from .loading import load
from .messages import InputError, log


def push(model: Name, repo_id: str, *, private: bool = False, base_repo: str | None = None) -> str:
    """Uploads a saved folder's model files, and nothing else in it. Returns the repository's address.

    An adapter needs its backbone on the Hub. A local one is pushed as `<repo_id>-base`, unless `base_repo`
    names a repository that holds it already.
    """
    folder = Path(model)
    if not folder.is_dir():
        raise InputError(f"{model}: no such model folder.")
    try:
        validate_repo_id(repo_id)
        load(folder)  # refuses a damaged model before anything is uploaded
        return _upload(folder, repo_id, private, base_repo)
    except errors.HFValidationError as error:
        raise InputError(f"{error} Write it as your-name/model-name.") from error
    except (errors.HfHubHTTPError, errors.LocalTokenNotFoundError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"The Hub refused {repo_id} ({reason:.200}). Check the name, and `hf auth login`.") from error


def _upload(folder: Path, repo_id: str, private: bool, base_repo: str | None) -> str:
    api = HfApi()
    address = api.create_repo(repo_id, private=private, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        staging = Path(name)
        for file in (file for pattern in MODEL_FILES for file in folder.glob(pattern)):
            shutil.copyfile(file, staging / file.name)

        if (staging / "adapter_config.json").exists():
            from .adapters import backbone_folder

            config = read_json(staging / "adapter_config.json")
            named = config["base_model_name_or_path"]
            if not base_repo and (Path(named).is_absolute() or Path(named).is_dir()):
                base_repo = f"{address.repo_id}-base"
                log.info(f"The backbone is local, so it goes to {base_repo}.")
                _upload(backbone_folder(folder, None), base_repo, private, None)
            base_repo = base_repo or named
            write_json(staging / "adapter_config.json", {**config, "base_model_name_or_path": base_repo})

        if (staging / "README.md").exists():
            text = (staging / "README.md").read_text(encoding="utf-8").replace(PLACEHOLDER, address.repo_id)
            card = ModelCard(text)
            if base_repo:
                card.data["base_model"] = base_repo
            card.save(staging / "README.md")
        # A model left over from an earlier push would be loaded in place of this one.
        api.upload_folder(repo_id=address.repo_id, folder_path=staging, delete_patterns=MODEL_FILES)
    return str(address)
