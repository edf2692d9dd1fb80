"""Saves one of everything that a release can save, under that release's code, and prints what the models answer.

python released_program.py BERT DATA OUT RELEASE  where RELEASE counts from 1
python released_program.py BERT DATA OUT          prints the same for the models that are in OUT already
"""

import json
import sys
from pathlib import Path

import bfpf

bert, data, out = map(Path, sys.argv[1:4])
release = int(sys.argv[4]) if len(sys.argv) > 4 else 0
reviews, test, entities = (data / f"{name}.jsonl" for name in ("reviews", "reviews_test", "entities"))
corpus, pool = data / "corpus.txt", data / "unlabeled.txt"
texts = ["物流很[MASK]，质量也好", "用了两天就坏了，客服也不理人。", "张伟在北京的清华大学教书。" * 12]
rows, tagged = ([json.loads(line) for line in file.read_text("utf-8").splitlines()] for file in (reviews, entities))

if release:
    base = bfpf.pretrain(corpus, out / "base", base=bert, max_steps=4)
    short = {"base": base, "max_steps": 25, "learning_rate": 5e-3}
    (out / "words").write_text("北京\n清华大学\n", encoding="utf-8")
    bfpf.train_classifier(reviews, out / "classifier", unlabeled=pool, eval=test, **short)
    bfpf.train_classifier(reviews, out / "adapter", adapter=True, **short)
    bfpf.train_ner(entities, out / "tagger", **short)
    bfpf.train_ner(entities, out / "pcbert", source=entities, lexicon=out / "words", **short)
    for name in ("classifier", "tagger"):
        bfpf.export(out / name, out / f"{name}-int8")
        bfpf.export(out / name, out / f"{name}-float32", float32=True)
if release >= 2:
    several = [{"text": row["text"], "labels": [row["label"], "甲"][: n % 3]} for n, row in enumerate(rows)]
    bfpf.train_classifier(several, out / "multi-label", unlabeled=pool, **short)
    bfpf.train_ner(entities, out / "tagger-adapter", adapter=True, **short)
    for name, examples in (("classifier", rows), ("tagger", tagged)):
        joined = [first["text"] + second["text"] for first in examples for second in examples[:5]]
        bfpf.prune(out / name, joined, out / f"{name}-pruned", width=24)
    for name in ("classifier-pruned", "tagger-pruned", "multi-label"):
        bfpf.export(out / name, out / f"{name}-int8")
if release >= 3:
    bfpf.train_classifier(reviews, out / "small", unlabeled=pool, width=16, max_length=600, **short)
    bfpf.export(out / "small", out / "small-int8", rules=[{"label": "差评", "word": "坏了"}])
    with bfpf.Annotation(pool, ["甲", "乙", "丙", "丁"], answers=out / "answers.db", base=bert) as work:
        for number, label in enumerate("甲乙丙甲乙"):
            work.answer(number, label)
        work.undo()
        work.skip(5)
        work.rename("丙", "乙")
        for row in work.audit(3):
            work.answer(row["id"], "甲")
if release >= 4:
    sheet = [{**row, "情感": rows[n]["label"]} for n, row in enumerate(tagged)]
    bfpf.train_model(sheet, out / "several", targets=["情感", "entities:entities"], unlabeled=pool, width=16, **short)
    bfpf.train_classifier(reviews, out / "quick", quick=True)
    bfpf.export(out / "several", out / "several-int8")
columns = ["情感", "方面:several", "大类,小类:levels", "产品:entities"]
team = {"targets": columns, "base": bert}
if release >= 4:
    for person, feelings in (("二组", "甲乙乙丁"), ("一组", "甲甲甲丁丙")):
        others = {"reviewed": out / "二组.answers"} if person == "一组" else {}
        with bfpf.Annotation(pool, person=person, answers=out / f"{person}.answers", **others, **team) as work:
            for number, feeling in enumerate(feelings):
                work.answer(
                    number,
                    {
                        "情感": feeling,
                        "方面": [feeling, "价"],
                        "大类,小类": f"{feeling} > 子",
                        "产品": [(0, 2, "产品")],
                    },
                )
            if others:
                work.answer(1, {"情感": "乙"})
                work.delete_label("丁", target="情感")
                work.delete_label("丁", target="方面")
                work.rename("甲", "戊", target="大类,小类")
                work.answer_many([4, 5], {"情感": "甲"})

answers, scores = {}, {}
for folder in sorted(path for path in out.iterdir() if path.is_dir()):
    model = bfpf.load(folder)
    answers[folder.name] = [model.predict(texts[0]), *model.predict(texts), *model.stream(pool, threshold=0.0)]
    if (folder / "teacher.zip").exists():
        answers[folder.name] += model.predict([*texts, "好评"], ask_teacher=1.0)
    first = answers[folder.name][0]
    gold = corpus if "masks" in first else test if "scores" in first else entities
    if "targets" in first:
        continue
    scores[folder.name] = model.evaluate(gold) if 0 < release < 4 else bfpf.evaluate(model, gold)
if (out / "answers.db").exists():
    with bfpf.Annotation(pool, answers=out / "answers.db", base=bert) as work:
        written = map(json.loads, work.write(Path.cwd() / "written.jsonl").read_text("utf-8").splitlines())
        answers["people"] = {row["text"]: row["final_label"] for row in written if row["final_source"] == "person"}
        answers["status"] = [work.labels, work.status()["audited"], sorted(row["id"] for row in work.next(99))]
if (out / "一组.answers").exists():
    with bfpf.Annotation(pool, answers=out / "一组.answers", **team) as work:
        parts = ((part["answer"], part["said"]) for row in work.rows(range(7)) for part in row["targets"].values())
        answers["team"] = list(map(json.dumps, parts))
print(json.dumps({"code": bfpf.__file__, "answers": answers, "scores": scores}))
