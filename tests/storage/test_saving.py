"""Nothing of the user's is lost, however a save ends."""

import errno
import itertools
import json
import os
import shutil
import sys

import pytest
import torch
from helpers import DATA, ENTITIES, REVIEWS, scores
from safetensors.torch import load_file, save_file

import bfpf
from bfpf.storage import saving, swap
from bfpf.storage.download import locate
from bfpf.storage.record import RECORD
from bfpf.training import trainer

QUICK = {"quick": True, "max_steps": 1}


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def save(out, version):
    def write(folder):
        for name in ("config.json", "model.safetensors", f"only-in-{version}"):
            (folder / name).write_text(version)

    with saving.new_folder(out, "model") as target:
        target.save(write)


def save_and_die(out, step):
    """Saves in a new process, which dies before its `step`-th operation on a file. Says whether it got that far."""
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 9 << 8
    counter = itertools.count()
    try:
        sys.addaudithook(
            lambda event, _: event.startswith(("open", "os.", "shutil.")) and next(counter) == step and os._exit(9)
        )
        save(out, "new")
    finally:
        os._exit(0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="kills a forked process")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("way", ["exchange", "two renames", "in place"])
def test_a_save_killed_at_any_step_leaves_one_whole_model(tmp_path, monkeypatch, way):
    if way == "two renames":
        monkeypatch.setattr(swap, "_exchange", lambda *folders: False)
    if way == "in place":
        monkeypatch.setattr(os.path, "ismount", lambda path: True)
    own, seen = {"notes.txt": b"mine", "data/a.csv": b"mine"}, []
    for step in itertools.count():
        out = tmp_path / str(step)
        save(out, "old")
        (out / "data").mkdir()
        for name, content in own.items():
            (out / name).write_bytes(content)
        killed = save_and_die(out, step)
        found = contents(out if way == "exchange" else locate(out))  # Only the fallbacks need the reader's help.
        version = found["config.json"].decode()
        names = ("config.json", "model.safetensors", f"only-in-{version}")
        assert found == {**own, **dict.fromkeys(names, version.encode()), RECORD: found[RECORD]}, step
        seen.append(version)
        save(out, "next")
        assert set(contents(out)) == {*own, *names[:2], "only-in-next", RECORD} and not saving.work_folder(out).exists()
        if not killed:
            break
    assert seen.count("old") > 10 and seen.count("new") > 3


def test_an_input_named_like_a_models_file_is_kept(base, tmp_path):
    file = shutil.copy(DATA.parents[1] / "tests/data/cases/six-studio.json", tmp_path / "export.json")
    before = file.read_bytes()
    for _ in range(2):
        assert bfpf.load(bfpf.train_classifier(file, tmp_path, base=base, **QUICK)).labels == ["好评", "差评"]
    assert file.read_bytes() == before


@pytest.mark.parametrize("has_record", [True, False])
def test_the_users_files_in_a_models_folder_are_kept_or_named(base, classifier, tmp_path, has_record):
    out = shutil.copytree(classifier, tmp_path / "out")
    if not has_record:  # as the first release saved it
        (out / RECORD).unlink()
    for name in ("vocab.txt", "curves.png"):
        (out / name).write_text("mine")
    bfpf.train_classifier(REVIEWS, out, base=base, **QUICK)
    assert (out / "vocab.txt").read_text() == (out / "curves.png").read_text() == "mine"
    with (out / "README.md").open("a") as card:
        card.write("My notes.")
    before = contents(out)
    with pytest.raises(bfpf.InputError, match="'README.md'"):
        bfpf.train_classifier(REVIEWS, out, base="no/such-model")
    assert contents(out) == before


def test_a_base_is_replaced_only_by_its_own_kind(base, classifier, tmp_path):
    pretrained, tuned = shutil.copytree(base, tmp_path / "base"), shutil.copytree(classifier, tmp_path / "tuned")
    for train, data, folder in ((bfpf.train_classifier, REVIEWS, pretrained), (bfpf.train_ner, ENTITIES, tuned)):
        with pytest.raises(bfpf.InputError, match="starts from that model"):
            train(data, folder, base=folder)
    assert contents(pretrained) == contents(base)
    bfpf.pretrain(DATA / "corpus.txt", pretrained, base=pretrained, max_steps=1)
    bfpf.train_classifier(REVIEWS, tuned, base=tuned, **QUICK)
    assert contents(pretrained) != contents(base) and contents(tuned) != contents(classifier)


def stopped(monkeypatch, train, *args, **options):
    def die(self, args, state, control, **kwargs):
        if state.global_step == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer._Progress, "on_step_begin", die, raising=False)
        train(*args, **options)


def test_a_stopped_pretraining_run_is_not_discarded(bert, tmp_path, monkeypatch):
    stopped(monkeypatch, bfpf.pretrain, DATA / "corpus.txt", tmp_path / "out", base=bert, max_steps=5, save_steps=2)
    with pytest.raises(bfpf.InputError, match="--resume`, delete that folder"):
        bfpf.train_classifier(REVIEWS, tmp_path / "out", base=bert)
    assert (tmp_path / "out.partial/checkpoint-2").exists()


@pytest.mark.parametrize("command", ["pretrain", "train_classifier"])
def test_new_weights_in_the_base_start_a_stopped_run_again(base, tmp_path, monkeypatch, command):
    start, train = shutil.copytree(base, tmp_path / "base"), getattr(bfpf, command)
    data, options = (DATA / "corpus.txt", {"resume": True}) if command == "pretrain" else (REVIEWS, {"quick": True})
    options.update(base=start, max_steps=5, save_steps=2)
    stopped(monkeypatch, train, data, tmp_path / "out", **options)
    save_file(
        {key: 1.1 * value for key, value in load_file(base / "model.safetensors").items()}, start / "model.safetensors"
    )
    again, fresh = (load_file(train(data, tmp_path / name, **options) / "model.safetensors") for name in ("out", "new"))
    torch.testing.assert_close(again, fresh)


def test_a_second_run_with_the_same_out_is_refused(classifier, tmp_path):
    with saving.new_folder(tmp_path / "out", "model"):
        with pytest.raises(bfpf.InputError, match="another run"):
            bfpf.train_classifier(REVIEWS, tmp_path / "out", base="no/such-model")
        with pytest.raises(bfpf.InputError, match="another run"):
            bfpf.export(classifier, tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), Exception("No space left on device (os error 28)")])
def test_a_full_disk_gets_a_message_and_spares_the_old_model(tmp_path, error):
    def write(folder):
        (folder / "config.json").write_text("half")
        raise error

    save(tmp_path / "out", "old")
    before = contents(tmp_path)
    with pytest.raises(bfpf.InputError, match="no space"), saving.new_folder(tmp_path / "out", "model") as target:
        target.save(write)
    assert contents(tmp_path) == before


@pytest.mark.skipif(os.name != "posix", reason="has no umask")
@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o644), (0o077, 0o600)])
def test_every_file_obeys_the_umask(base, tmp_path, umask, mode):
    before = os.umask(umask)
    try:
        out = bfpf.train_classifier(REVIEWS, tmp_path / "out", base=base, **QUICK)
    finally:
        os.umask(before)
    assert {file.stat().st_mode & 0o777 for file in out.iterdir()} == {mode}


def test_the_current_directory_can_be_the_out(base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bfpf.train_classifier(REVIEWS, ".", base=base, **QUICK)
    assert scores(".").shape[1] == 2


@pytest.mark.parametrize("kept", [0, 0.5])
def test_zero_filled_weights_are_refused(classifier, tmp_path, kept):
    file = shutil.copytree(classifier, tmp_path / "model") / "model.safetensors"
    save_file(load_file(classifier / file.name), file, {"format": "pt"})  # as other code saves it, with no checksum
    content = file.read_bytes()
    header = 8 + int.from_bytes(content[:8], "little")
    file.write_bytes(content[: header + 4 * int(kept * (len(content) - header) / 4)].ljust(len(content), b"\0"))
    with pytest.raises(bfpf.InputError, match="holds zeros"):
        bfpf.load(file.parent)


@pytest.mark.parametrize(
    "change", [{"num_hidden_layers": "3"}, {"template_ids": 5}, {"architectures": 1}, {"id2label": []}]
)
def test_a_wrong_type_in_the_config_is_named(classifier, tmp_path, change):
    file = shutil.copytree(classifier, tmp_path / "model") / "config.json"
    file.write_text(json.dumps({**json.loads(file.read_text(encoding="utf-8")), **change}))
    with pytest.raises(bfpf.InputError, match=next(iter(change))):
        bfpf.load(file.parent)
    with pytest.raises(bfpf.InputError, match=next(iter(change))):
        bfpf.train_classifier(REVIEWS, tmp_path / "out", base=file.parent, layers=2)


def test_a_file_replaces_only_what_was_written_there(tmp_path):
    out = tmp_path / "a.csv"
    for content in ("first", "second"):
        with saving.new_file(out) as file:
            file.write_text(content)
    with pytest.raises(KeyboardInterrupt), saving.new_file(out) as file:
        file.write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a.csv": b"second"}
    with pytest.raises(bfpf.InputError, match="is an input"), saving.new_file(out, [str(out)]):
        pass
    out.write_text("corrected")
    with pytest.raises(bfpf.InputError, match="edited since"), saving.new_file(out):
        pass
