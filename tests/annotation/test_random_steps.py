"""Random steps in a random order, against a plain model of what should remain."""

import json
import random
from pathlib import Path

import pytest
from helpers import keyword_texts, write_rows

import bfpf

TEXTS = list(dict.fromkeys(keyword_texts("好差", 60, seed=1)))
STEPS = ["answer"] * 6 + ["undo", "undo", "merge", "sort", "append", "remove", "reopen", "copy", "replace", "delete"]


@pytest.mark.parametrize("seed", range(6))
def test_no_answer_is_lost_or_misplaced(seed, bert, tmp_path):
    generator, texts, history, copy = random.Random(seed), TEXTS[:12], [{}], b""
    sheet, file = tmp_path / "a.jsonl", Path(tmp_path / "a.jsonl.answers.db")

    def save():
        write_rows(sheet, [{"text": text} for text in texts])

    def check():
        rows = map(json.loads, work.write(tmp_path / "out.jsonl", wait=False).read_text(encoding="utf-8").splitlines())
        given = [(row["text"], row["final_label"] if row["final_source"] == "person" else None) for row in rows]
        assert given == [(text, history[-1].get(text)) for text in texts]

    save()
    work = bfpf.Annotation(sheet, base=bert)
    for number in range(80):
        step, answers = generator.choice(STEPS), history[-1]
        work.status()
        if step == "answer":
            row = generator.choice(work.search(""))
            label = generator.choice([*work.labels, f"类{number}"])
            work.answer(row["id"], label)
            history.append(answers | {row["text"]: label})
        elif step == "undo":
            work.undo()
            history = history[:-1] or history
        elif step == "merge" and len(work.labels) > 1:
            old, new = generator.sample(work.labels, 2)
            work.rename(old, new)
            history.append({text: new if label == old else label for text, label in answers.items()})
        elif step in ("sort", "append", "remove"):
            texts = generator.sample(texts, len(texts) - (step == "remove" and len(texts) > 5))
            texts += generator.sample(TEXTS, 2 * (step == "append"))
            save()
        elif step == "reopen":
            work.close()
            work = bfpf.Annotation(sheet, base=bert)
        elif step == "copy":
            copy = file.read_bytes()
        elif step in ("replace", "delete"):
            file.unlink()
            if step == "replace":
                file.write_bytes(copy)
        if number % 10 == 9:
            check()
    work.close()
    with bfpf.Annotation(sheet, base=bert) as work:
        check()
