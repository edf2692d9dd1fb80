"""The JavaScript module gives Python's results, in Node and in a browser."""

import json
import os
import random
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import ENTITIES, REVIEWS, ROOT, TEXTS, in_node, leaves
from playwright.sync_api import expect

import bfpf

pytestmark = pytest.mark.skipif(
    not (ROOT / "js/node_modules").exists() or not shutil.which("node"), reason="needs Node, and `npm install` in js/"
)

PIECES = [
    "张伟",
    "在北京",
    "👨‍👩‍👧",
    "iPhone15",
    " Café",
    "[MASK]",
    "##a",
    "“好”…",
    "ＡＢ１",
    "𠮷a",
    "한",
    "\u200b",
    "\n",
    "a+b￥",
    "x" * 101,
]
GENERATOR = random.Random(0)
AWKWARD = [*TEXTS, *PIECES, "".join(row["text"] for row in ENTITIES) * 2]
AWKWARD += ["".join(GENERATOR.choices(PIECES, k=6)) for _ in range(40)]


@pytest.mark.parametrize("kind", ["classifier", "tagger", "pairs", "several", "windows"])
def test_node_gives_pythons_results(kind, request, base, tmp_path):
    data, options = {
        "pairs": ([{**row, "text_pair": row["text"][::-1]} for row in REVIEWS], {}),
        "several": ([{"text": row["text"], "labels": ["甲", "乙"][: n % 3]} for n, row in enumerate(REVIEWS)], {}),
        "windows": (REVIEWS, {"width": 16, "max_length": 600}),
    }.get(kind, (None, None))
    train = partial(bfpf.train_classifier, data, tmp_path / "m", base=base, quick=True, max_steps=2)
    bfpf.export(train(**options) if data else request.getfixturevalue(kind), out := tmp_path / "e", float32=True)
    rows = [{"text": text, **({"text_pair": text[::-1] + "好"} if kind == "pairs" else {})} for text in AWKWARD]
    saved = [case["result"] for case in json.loads((out / "expected.json").read_text(encoding="utf-8"))["cases"]]
    done = in_node(out, rows + saved)
    assert done.returncode == 0, done.stderr[-2000:]
    assert leaves(json.loads(done.stdout)) == pytest.approx(leaves(bfpf.load(out).predict(rows) + saved), abs=1e-3)


def test_rules_are_refused_and_not_ignored(classifier, tmp_path):
    bfpf.export(classifier, tmp_path, rules=[{"label": "好评", "word": "好"}])
    assert "This export has rules" in in_node(tmp_path, []).stderr


def test_the_example_page_classifies_as_you_type(page, classifier, tmp_path):
    for file in (ROOT / "js").iterdir():
        (tmp_path / file.name).symlink_to(file)
    bfpf.export(classifier, tmp_path / "model")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}")
        for row in (REVIEWS[0], next(row for row in REVIEWS if row["label"] != REVIEWS[0]["label"])):
            expected = bfpf.load(tmp_path / "model").predict(row["text"])
            page.fill("#text", row["text"])
            expect(page.locator("#answer")).to_contain_text(expected["label"])
            assert page.evaluate("text => model.predict(text)", row["text"])["scores"] == pytest.approx(
                expected["scores"], abs=0.01
            )
        server.shutdown()


def test_the_example_page_gets_a_replaced_export_and_says_what_is_wrong(page, classifier, adapters, tmp_path):
    class Handler(SimpleHTTPRequestHandler):
        extensions_map = {}

        def end_headers(self):
            self.send_header("Cache-Control", "max-age=3600" if "/model/" in self.path else "no-store")
            super().end_headers()

    def shown(expected):
        page.goto(f"http://127.0.0.1:{server.server_port}")
        expect(page.locator("#answer")).to_contain_text(expected)

    for file in (ROOT / "js").glob("*.*"):
        (tmp_path / file.name).symlink_to(file)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        shown("Run npm install")
        (tmp_path / "node_modules").symlink_to(ROOT / "js/node_modules")
        Handler.extensions_map[".mjs"] = "application/octet-stream"
        shown("for nginx")
        Handler.extensions_map.clear()
        for later, (model, labels) in enumerate(((classifier, 2), (adapters[1], 3))):
            for file in (tmp_path / "model").glob("*") if bfpf.export(model, tmp_path / "model") else ():
                os.utime(file, (1e9 + 100 * later,) * 2)
            shown("ms)")
            assert len(page.evaluate("model.predict('好')")["scores"]) == labels
        page.evaluate(
            "calls = 0; predict = model.predict.bind(model); model.predict = (text) => (calls++, predict(text)); 0"
        )
        page.evaluate("for (const _ of Array(9)) { text.value += '好'.repeat(99); dispatchEvent(new Event('input')); }")
        expect(page.locator("#answer")).to_contain_text("only its start was read")
        assert page.evaluate("calls") == 1
        server.shutdown()
    (tmp_path / "model/model.onnx").write_bytes(b"another export's")
    assert "belongs to another export" in in_node(tmp_path / "model", []).stderr
