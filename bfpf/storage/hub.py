"""Uploading a model folder to the Hub."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from huggingface_hub import HfApi, ModelCard, ModelInfo, errors

from ..messages import InputError, log
from .cards import PLACEHOLDER
from .folders import EXPORT, FAMILIARITY, MODEL_FILES, PRIVATE, RULES, form_of, read_json, write_json
from .record import model_files
from .trained import copy_familiarity

_WEIGHTS = (".safetensors", ".bin", ".onnx", ".gguf", ".h5", ".msgpack", ".pt", ".pth", ".ckpt", ".pkl", ".joblib")


def upload(folder: Path, repo_id: str, private: bool, base_repo: str | None) -> str:
    api = HfApi()
    if RULES in model_files(folder):
        log.info(f"The upload includes {RULES}, which holds your rules' words and patterns as you wrote them.")
    address = api.create_repo(repo_id, private=private, exist_ok=True)
    repository = api.model_info(address.repo_id)
    if private and repository.private is False:
        raise InputError(f"{address.repo_id} exists and is public. Pass --public, or choose another name.")
    _refuse_another_kind(api, repository, folder)
    with tempfile.TemporaryDirectory() as name:
        staging = Path(name)
        for file in model_files(folder):
            if not file.startswith(".") and file not in (*PRIVATE, FAMILIARITY):
                shutil.copyfile(folder / file, staging / file)
        copy_familiarity(folder, staging)

        if form_of(staging) == "adapter":
            from .adapters import backbone_folder

            config = read_json(staging / "adapter_config.json")
            named = config["base_model_name_or_path"]
            if not base_repo and (Path(named).is_absolute() or Path(named).is_dir()):
                base_repo = f"{address.repo_id}-base"
                log.info(f"The backbone is local, so it goes to {base_repo}.")
                upload(backbone_folder(folder, None), base_repo, private or bool(repository.private), None)
            base_repo = base_repo or named
            write_json(staging / "adapter_config.json", {**config, "base_model_name_or_path": base_repo})

        if (staging / "README.md").exists():
            text = (staging / "README.md").read_text(encoding="utf-8").replace(PLACEHOLDER, address.repo_id)
            card = ModelCard(text)
            if base_repo:
                card.data["base_model"] = base_repo
            card.save(staging / "README.md")
        # A model left over from an earlier push would be loaded in place of this one.
        stale = MODEL_FILES if _holds_bfpf(repository) else None
        api.upload_folder(repo_id=address.repo_id, folder_path=staging, delete_patterns=stale)
    log.info(f"{address.repo_id} is {'private' if repository.private else 'public'}.")
    return str(address)


def _files(repository: ModelInfo) -> set[str]:
    return {file.rfilename for file in repository.siblings or ()}


def _holds_bfpf(repository: ModelInfo) -> bool:
    files = _files(repository)
    return bool({"tokenization_bfpf.py", "modeling_bfpf.py"} & files) or {EXPORT, "model.onnx"} <= files


def _refuse_another_kind(api: HfApi, repository: ModelInfo, folder: Path) -> None:
    """A repository may be updated with the same kind of model: the same task, and both trained or both exported."""
    files = _files(repository)
    if not any(file == "config.json" or file.endswith(_WEIGHTS) for file in files):
        return
    same = _holds_bfpf(repository) and ("model.onnx" in files) == (form_of(folder) == "export")
    if same and (folder / "README.md").exists():
        with suppress(errors.EntryNotFoundError):
            cards = (api.hf_hub_download(repository.id, "README.md"), folder / "README.md")
            same = len({ModelCard.load(Path(card)).data.get("pipeline_tag") for card in cards} - {None}) < 2
    if not same:
        raise InputError(
            f"{repository.id} holds another kind of model, which this would overwrite. Choose another name."
        )
