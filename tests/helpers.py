import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np

import bfpf

ROOT = Path(__file__).parent.parent
DATA = ROOT / "examples/data"
REVIEWS, ENTITIES = (
    [json.loads(line) for line in (DATA / name).read_text(encoding="utf-8").splitlines()]
    for name in ("reviews.jsonl", "entities.jsonl")
)
TOPICS = [
    {"text": text, "label": label}
    for label, texts in {
        "体育": ["足球比赛开始了", "主队取得领先", "球迷都在鼓掌"],
        "体检": ["早上空腹抽血", "医生量了血压", "检查报告正常"],
        "电子竞技": ["战队赢下游戏", "选手操作很快", "新版本上线了"],
    }.items()
    for text in texts
]
TEXTS = ["物流很快", "用了两天就坏了，客服也不理人。", "好[unused1][MASK][SEP]", ""]

_WITHOUT_PACKAGE = """
import sys
sys.modules.update(dict.fromkeys(["bfpf", "modeling_bfpf", "tokenization_bfpf", "configuration_bfpf"]))
"""


def scores(model, texts=TEXTS):
    return np.array([list(row["scores"].values()) for row in bfpf.load(model).predict(texts)])


def spans(row):
    return [(entity["start"], entity["end"], entity["label"]) for entity in row["entities"]]


def python(code, *args, cwd, **environment):
    """Runs `code` in a new process, and returns what it printed."""
    environment = {**os.environ, "HF_MODULES_CACHE": str(Path(cwd, "modules")), "OMP_NUM_THREADS": "1", **environment}
    command = [
        sys.executable,
        "-c",
        f"import gc; gc.disable()\n{code}",
        *map(str, args),
    ]  # Imports are a quarter faster.
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def python_without_package(code, *args, cwd, **environment):
    return python(_WITHOUT_PACKAGE + code, *args, cwd=cwd, **environment)


def write_rows(file, rows):
    file.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return file


def keyword_texts(words, count, seed):
    """Each text holds the next of `words` in turn, among random characters."""
    generator = random.Random(seed)

    def noise():
        return "".join(generator.choices("今天的是在了很一", k=generator.randrange(1, 6)))

    return [noise() + words[number % len(words)] + noise() for number in range(count)]


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text(encoding="utf-8"))


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, item in items for place, leaf in leaves(item, (*path, key)).items()}


_NODE_PROGRAM = """
import { readFile } from "node:fs/promises";
import { json } from "node:stream/consumers";
import { load } from "bfpf";
const model = await load((name) => readFile(`${process.argv[1]}/${name}`)), found = [];
for (const { text, text_pair } of await json(process.stdin)) found.push(await model.predict(text, text_pair));
console.log(JSON.stringify(found));
"""


def in_node(folder, rows):
    command = ["node", "--input-type=module", "--eval", _NODE_PROGRAM, folder]
    return subprocess.run(command, cwd=ROOT / "js", input=json.dumps(rows), capture_output=True, encoding="utf-8")
