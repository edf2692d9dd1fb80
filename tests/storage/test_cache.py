import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from helpers import DATA, ENTITIES, REVIEWS
from huggingface_hub import constants

import bfpf
from bfpf.data.examples import Example
from bfpf.storage.cache import TextCache
from bfpf.teaching.features.cloze import ClozeEncoder

WRITER = """
import itertools, sys, numpy as np
from bfpf.data.examples import Example
from bfpf.storage.cache import TextCache
for number in itertools.count():
    TextCache(sys.argv[1]).put([Example(str(number))], [{"states": np.full(999, number)}])
    print(flush=True)
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))


def test_only_new_texts_pass_through_the_deep_model(bert, tmp_path, monkeypatch):
    read, compute = [], ClozeEncoder.compute
    monkeypatch.setattr(ClozeEncoder, "compute", lambda self, texts: read.extend(texts) or compute(self, texts))

    def train(rows, **options):
        read.clear()
        usual = {"base": bert, "max_steps": 1, "unlabeled": DATA / "unlabeled.txt", "max_unlabeled": 100}
        bfpf.train_classifier(rows, tmp_path / "m", **usual, **options)
        return {row.text for row in read}

    assert len(train(REVIEWS)) > len(REVIEWS)
    assert not train([{**row, "label": "甲乙丙"[n % 3]} for n, row in enumerate(REVIEWS)], learning_rate=1e-3)
    assert train([*REVIEWS, {"text": "山", "label": "好评"}], eval=[{"text": "水", "label": "好评"}]) == {"山", "水"}
    assert bfpf.cache()["texts"] > 50 and bfpf.cache(clear=True)["texts"] == 0


def test_a_students_settings_do_not_train_the_taggers_teacher_again(bert, tmp_path, monkeypatch):
    options = {"base": bert, "unlabeled": DATA / "unlabeled.txt", "max_unlabeled": 20}
    bfpf.train_ner(ENTITIES[:4], tmp_path / "m", max_steps=1, **options)
    monkeypatch.setattr("bfpf.tuning.teacher.tune", None)
    assert bfpf.load(bfpf.train_ner(ENTITIES[:4], tmp_path / "m", max_steps=2, width=16, **options)).labels


def test_two_processes_share_it_and_a_kill_loses_nothing_that_was_written():
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name], stdout=subprocess.PIPE) for name in "ab"]
    assert all(writer.stdout.readline() for _ in range(30) for writer in writers)
    for writer in writers:
        writer.kill()
        writer.communicate()
    for name in "ab":
        assert [own["states"][-1] for own in TextCache(name).get(Example(str(n)) for n in range(30))] == list(range(30))


def test_the_oldest_texts_make_room(monkeypatch):
    monkeypatch.setenv("BFPF_CACHE_GB", "0.001")
    texts, store = [Example(str(number)) for number in range(300)], TextCache("a")
    for text in texts:
        store.put([text], [{"states": np.zeros(2000)}])
    assert bfpf.cache()["megabytes"] < 1.5 and [bool(own) for own in store.get(texts[::299])] == [False, True]


@pytest.mark.parametrize("place", [10, -1])
def test_a_damaged_entry_counts_as_missing_and_the_store_needs_no_shared_memory(tmp_path, place):
    texts, store = [Example("山"), Example("水")], TextCache("a")
    store.put(texts, [{"states": np.ones(9)}] * 2)
    with closing(sqlite3.connect(next(tmp_path.rglob("cache.db")), isolation_level=None)) as database:
        content = bytearray(database.execute("SELECT value FROM Cache WHERE rowid = 1").fetchone()[0])
        content[place] ^= 0xFF
        database.execute("UPDATE Cache SET value = ? WHERE rowid = 1", [bytes(content)])
        assert database.execute("PRAGMA journal_mode").fetchone() != ("wal",)
    assert [entry and entry["states"].sum() for entry in store.get(texts)] == [None, 9]
