"""The stock Hugging Face route, in processes that cannot import this package."""

import json

import numpy as np
from helpers import ROOT, TEXTS, TOPICS, python_without_package, scores, write_rows
from safetensors.torch import load_file

import bfpf
from bfpf.storage.folders import MODEL_FILES

OF_COLUMNS = {"named_answers.py", "new_columns.py", "tune_columns.py"}  # which test_answering.py runs
RUN_EXAMPLES = """
import json, runpy, sys
for script, *arguments in json.loads(sys.argv[1]):
    sys.argv = [script, *arguments]
    runpy.run_path(script, run_name="__main__")
"""


def test_examples(base, classifier, adapters, tagger, tmp_path):
    runs = [
        ["auto_model.py", classifier, "copy"],
        ["auto_model.py", "copy", "second"],
        ["fill_mask.py", base],
        ["fill_mask.py", classifier],
        ["feature_extraction.py", classifier],
        ["token_classification.py", tagger],
        ["add_a_class.py", classifier, write_rows(tmp_path / "a.jsonl", TOPICS[:3]), "grown"],
        ["plain_trainer.py", base, "tuned"],
        ["text_classification.py", "tuned"],
        ["switch_adapters.py", base, *adapters],
    ]
    assert {run[0] for run in runs} == {script.name for script in (ROOT / "examples").glob("*.py")} - OF_COLUMNS
    runs = [[str(ROOT / "examples" / script), *map(str, arguments)] for script, *arguments in runs]
    lines = python_without_package(RUN_EXAMPLES, json.dumps(runs), cwd=tmp_path).splitlines()

    assert lines[0] == lines[1] == "3 layers, 2 prompt slots, output (1, 9, 32)"
    assert lines[2].split()[0] == bfpf.load(base).predict("物流很[MASK]，第二天就到了。")["masks"][0][0]["token"]
    assert lines[8] == "(1, 9, 32)"
    found = bfpf.load(tagger).predict("张伟在北京的清华大学教书。")["entities"]
    assert lines[9] == str([(entity["text"], entity["label"]) for entity in found])
    label, score, text = lines[-3].split()
    expected = bfpf.load(tmp_path / "tuned").predict(text)
    assert (label, float(score)) == (expected["label"], round(expected["score"], 3))
    assert lines[-2:] == [bfpf.load(adapter).predict("快递很快，东西质量很好。")["label"] for adapter in adapters]
    before, after = (load_file(folder / "model.safetensors") for folder in (base, tmp_path / "tuned"))
    assert not before["bert.prompt_encoder.link.weight"].equal(after["bert.prompt_encoder.link.weight"])


def test_every_auto_class_opens_a_folder_and_saves_one_that_opens(classifier, tmp_path):
    code = """
import json, sys, transformers as t
folder, texts = sys.argv[1], json.loads(sys.argv[2])
tokenizer = t.AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
assert type(tokenizer).__name__ == "BfpfTokenizer" and "[UNK]" not in tokenizer.tokenize("他说“AAA”……")
for head in ("SequenceClassification", "PreTraining", "MaskedLM", "NextSentencePrediction"):
    model = getattr(t, "AutoModelFor" + head).from_pretrained(folder, trust_remote_code=True)
    assert type(model).__name__ == "BfpfFor" + head
    model.save_pretrained(folder := head)
    tokenizer.save_pretrained(folder)
classify = t.pipeline("text-classification", "SequenceClassification", trust_remote_code=True, top_k=None)
print(json.dumps([{found["label"]: found["score"] for found in row} for row in classify(texts, batch_size=3)]))
"""
    texts = [*TEXTS, "好" * 5000]
    rows = json.loads(python_without_package(code, classifier, json.dumps(texts), cwd=tmp_path))
    np.testing.assert_allclose([[row["好评"], row["差评"]] for row in rows], scores(classifier, texts), atol=1e-5)


def test_the_list_of_model_files_is_complete(classifier):
    assert {file.name for file in classifier.iterdir()} - {".parent", ".gitignore", ".bfpf-files.json"} <= set(
        MODEL_FILES
    )
