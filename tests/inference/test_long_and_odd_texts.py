"""Evidence, entities and the pages that show them, for long texts and emoji."""

import asyncio
import threading
from copy import copy

import pytest
from helpers import ENTITIES, REVIEWS

import bfpf
from bfpf.data.examples import Example, Span
from bfpf.inference.outputs import in_characters
from bfpf.serving.lanes import Lanes


@pytest.mark.parametrize(
    ("text", "name"), [("张伟😀", "张伟"), ("❤️张伟 👍🏻", "张伟"), ("张👨‍👩‍👧伟", "张👨‍👩‍👧伟"), ("😀", "😀")]
)
def test_a_name_leaves_out_the_emoji_beside_it(text, name):
    offsets = [(place, place + 1) for place in range(len(text))]
    [(span, _)] = in_characters(text, offsets, [(Span(0, len(text), "人名"), 1.0)])
    assert text[span.start : span.end] == name


def test_evidence_comes_from_all_that_a_model_with_entities_reads(base, tmp_path):
    rows = [{"text": row["text"] + "张伟", "情感": row["label"], "人名": "张伟"} for row in REVIEWS]
    folder = bfpf.train_model(rows, tmp_path, targets=["情感", "人名:entities"], base=base, quick=True, max_steps=1)
    model, read = bfpf.load(folder), []
    model.outputs = lambda texts, outputs=model.outputs: read.extend(row.text for row in texts) or outputs(texts)
    model.predict(text := "好" * 400 + "坏了", explain=True)
    assert min(map(len, read)) > 350 and any(not own.endswith("坏了") for own in read) and read.count(text) == 2


def test_short_texts_do_not_wait_for_long_ones(tagger):
    model, may_end = copy(loaded := bfpf.load(tagger)), threading.Event()
    model.outputs = lambda rows: (len(rows[0].text) < 100 or may_end.wait(60)) and loaded.outputs(rows)

    async def ask():
        lanes = Lanes(model, 0)
        long = asyncio.ensure_future(lanes.predict([Example("好" * 3900)], False))
        await asyncio.sleep(0)
        await lanes.predict([Example(ENTITIES[0]["text"])], False)
        assert not long.done()
        may_end.set()
        await long

    asyncio.run(ask())


def test_the_evaluation_page_has_every_changed_row_whole(classifier, tmp_path):
    rules = [{"label": label, "word": "坏"} for label in ("好评", "差评")]
    rows = [f"第{number}个坏了{'。' * 700 * (not number)}完" for number in range(250)]
    old, new = (bfpf.load(classifier, rules=[rule]) for rule in rules)
    bfpf.evaluate(new, rows, against=old, html=tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert all(row in page for row in rows)


def test_a_tagger_reads_an_emoji_as_a_space(tagger):
    with_emoji, plain = bfpf.load(tagger).predict(["张伟😀在北京👍🏻", "张伟 在北京"])
    assert with_emoji["entities"] == plain["entities"] != []
