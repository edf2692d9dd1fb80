"""A program written against release a5308f8. It is a record: it must run unchanged on every later release.

python released_program.py BERT DATA OUT      trains tiny models into OUT, and prints their answers and the interface
python released_program.py BERT DATA OUT open prints the same for the models that are in OUT already
"""

import inspect
import json
import sys
from pathlib import Path

import typer

import bfpf
import configuration_bfpf
import modeling_bfpf
import tokenization_bfpf
from bfpf.cli import app

bert, data, out = map(Path, sys.argv[1:4])
reviews, test, entities = (data / f"{name}.jsonl" for name in ("reviews", "reviews_test", "entities"))
corpus, pool = data / "corpus.txt", data / "unlabeled.txt"
texts = ["物流很[MASK]，质量也好", "用了两天就坏了，客服也不理人。", "张伟在北京的清华大学教书。" * 12]
exports = {}

if len(sys.argv) == 4:
    base = bfpf.pretrain(corpus, out / "base", base=bert, max_steps=4)
    short = {"base": base, "max_steps": 25, "learning_rate": 5e-3}
    (out / "words").write_text("北京\n清华大学\n", encoding="utf-8")
    bfpf.train_classifier(reviews, out / "classifier", unlabeled=pool, eval=test, **short)
    bfpf.train_classifier(reviews, out / "adapter", adapter=True, **short)
    bfpf.train_ner(entities, out / "tagger", unlabeled=pool, eval=entities, **short)
    bfpf.train_ner(entities, out / "pcbert", source=entities, lexicon=out / "words", **short)
    for name in ("classifier", "tagger"):
        exports[f"{name}-int8"] = bfpf.export(out / name, out / f"{name}-int8")
        exports[f"{name}-float32"] = bfpf.export(out / name, out / f"{name}-float32", float32=True)


def parameters(function):
    return [
        [name, found.kind.name, repr(found.default)] for name, found in inspect.signature(function).parameters.items()
    ]


def flags(command):
    own = [flag for option in command.params for flag in option.opts if flag.startswith("-")]
    return {**dict.fromkeys(own, True), **{name: flags(sub) for name, sub in getattr(command, "commands", {}).items()}}


answers, scores, metrics = {}, {}, {}
for folder in sorted(path for path in out.iterdir() if path.is_dir()):
    model = bfpf.load(folder)
    answers[folder.name] = [model.predict(texts[0]), *model.predict(texts), *model.stream(pool, threshold=0.0)]
    gold = corpus if "masks" in answers[folder.name][0] else test if "label" in answers[folder.name][0] else entities
    scores[folder.name] = model.evaluate(gold)
    if (folder / "metrics.json").exists():
        metrics[folder.name] = json.loads((folder / "metrics.json").read_text(encoding="utf-8"))

functions = {name: getattr(bfpf, name) for name in bfpf.__all__ if inspect.isfunction(getattr(bfpf, name))}
functions.update({name: getattr(model, name) for name in ("predict", "stream", "evaluate")})
packages = (bfpf, configuration_bfpf, modeling_bfpf, tokenization_bfpf)
found = {
    "code": bfpf.__file__,
    "answers": answers,
    "scores": scores,
    "metrics": metrics,
    "exports": exports,
    "names": {package.__name__: dict.fromkeys(package.__all__, True) for package in packages},
    "signatures": {name: parameters(function) for name, function in functions.items()},
    "flags": flags(typer.main.get_command(app)),
}
print(json.dumps(found))
