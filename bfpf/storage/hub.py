"""Uploading a model folder to the Hub."""

import shutil
import tempfile
from pathlib import Path

from huggingface_hub import HfApi, ModelCard

from ..messages import log
from .cards import PLACEHOLDER
from .folders import MODEL_FILES, read_json, write_json


def upload(folder: Path, repo_id: str, private: bool, base_repo: str | None) -> str:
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
                upload(backbone_folder(folder, None), base_repo, private, None)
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
