"""What leaves the machine in an export or a push says nothing of single texts."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from helpers import DATA, REVIEWS, keyword_texts, python
from safetensors.numpy import load_file

import bfpf
from bfpf.data.examples import Example
from bfpf.fitting import ngrams

SECRET = "体检"


def counts_in(backend, texts):
    return ngrams.in_buckets(ngrams.of_texts(backend, list(map(Example, texts))), backend.model.config.ngram_buckets)


def test_no_character_or_ngram_of_a_few_texts_is_saved(base, tmp_path):
    rows = [{"text": text, "label": "甲乙"[n % 2]} for n, text in enumerate(keyword_texts(["好", "坏"], 120, 0))]
    rows += [{"text": SECRET + "好" * n, "label": "丙"} for n in range(4)]
    folder = bfpf.train_classifier(rows, tmp_path / "m", base=base, width=16, max_steps=1)
    bfpf.export(folder, tmp_path / "e")
    assert not (tmp_path / "e/trained-on.json").exists() and "trained-on" not in (tmp_path / "e/Dockerfile").read_text()
    familiarity = (tmp_path / "e/familiarity.json").read_text(encoding="utf-8")
    assert "好" in familiarity and not set(SECRET) & set(familiarity)

    backend = bfpf.load(folder).backend
    counts = counts_in(backend, [row["text"] for row in rows])
    is_kept = load_file(folder / "model.safetensors")["bert.prompt_encoder.ngrams.table.weight"].any(1)
    assert is_kept.any() and counts.getnnz(0)[is_kept].min() >= 5


def test_an_older_familiarity_file_opens_and_is_not_exported(classifier, tmp_path):
    folder = shutil.copytree(classifier, tmp_path / "m")
    old = {"format_version": 1, "weights": {"": 2, "体": 1}, "centroids": {"好评": {"体": 1}, "差评": {"体": 1}}}
    (folder / "familiarity.json").write_text(json.dumps({**old, "threshold": 0.5}))
    assert [row["unfamiliar"] for row in bfpf.load(folder).predict(["体", "山"], flag_unfamiliar=True)] == [False, True]
    bfpf.export(folder, tmp_path / "e")
    assert not (tmp_path / "e/familiarity.json").exists()


def test_elsewhere_an_export_does_not_claim_that_no_row_was_trained_on(classifier, tmp_path, monkeypatch):
    bfpf.export(classifier, tmp_path / "e")
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "another machine"))
    assert bfpf.evaluate(tmp_path / "e", REVIEWS)["trained_on"] is None


def test_a_new_vocabulary_is_of_the_training_documents_and_shows_no_rare_character(tmp_path):
    documents = (DATA / "corpus.txt").read_text(encoding="utf-8").strip().split("\n\n")
    shared = [f"淼很{'好' * number}。真好。" for number in range(8)]
    documents = ["龘很好。" * 200, *["犇很好。真好。"] * 8, *documents, *shared]  # The first is held out.
    folder = bfpf.pretrain(documents, tmp_path, from_scratch=True, hidden_size=32, max_steps=1)
    vocabulary = bfpf.load(folder).tokenizer.get_vocab()
    assert [character in vocabulary for character in "龘犇淼啊"] == [False, False, True, True]


@pytest.mark.parametrize(("given", "expected"), [(None, "1"), ("0", "0")])
def test_telemetry_is_off_unless_the_user_has_chosen(tmp_path, monkeypatch, given, expected):
    monkeypatch.delitem(os.environ, "ORT_DISABLE_TELEMETRY")
    environment = {"ORT_DISABLE_TELEMETRY": given} if given else {}
    assert (
        python("import bfpf, os; print(os.environ['ORT_DISABLE_TELEMETRY'])", cwd=tmp_path, **environment)
        == f"{expected}\n"
    )


def test_a_mistyped_folder_is_not_looked_up_on_the_hub(monkeypatch):
    monkeypatch.setattr("bfpf.storage.download._download", None)
    with pytest.raises(bfpf.InputError, match="nope: no such model folder"):
        bfpf.load("nope")


def test_one_text_in_many_rows_is_still_one_text(tmp_path):
    rows = [*REVIEWS, *[{"text": SECRET, "label": "好评"}] * 9]
    backend = bfpf.load(folder := bfpf.train_classifier(rows, tmp_path, quick=True, max_steps=1)).backend
    assert not set(SECRET) & set((folder / "familiarity.json").read_text(encoding="utf-8"))
    secret = np.setdiff1d(
        *(counts_in(backend, texts).indices for texts in ([SECRET], [row["text"] for row in REVIEWS]))
    )
    assert len(secret) > 2 and not backend.model.prompt.ngrams.table.weight[secret].any()


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("own", [None, "notes.txt"])
def test_git_leaves_out_what_tells_of_the_texts(base, tmp_path, own):
    if own:
        (tmp_path / ".gitignore").write_text(own)
    for _ in range(2):
        bfpf.train_classifier(REVIEWS, tmp_path, base=base, eval=DATA / "reviews_test.jsonl", max_steps=1)
    subprocess.run("git init --quiet && git add --all", shell=True, cwd=tmp_path, check=True)
    added = subprocess.run(["git", "ls-files"], cwd=tmp_path, capture_output=True, text=True).stdout.split()
    assert set(os.listdir(tmp_path)) - {*added, ".git", ".parent"} == {"errors.jsonl", "trained-on.json", "teacher.zip"}
    lines = (tmp_path / ".gitignore").read_text().splitlines()
    assert len(lines) == len(set(lines)) and (own in lines or not own)
