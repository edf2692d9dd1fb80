import json
import shutil

import numpy as np
import pytest
import torch
from helpers import ENTITIES, REVIEWS, TEXTS, TOPICS, python_without_package, scores
from peft import LoraConfig, PeftModel, get_peft_model
from peft.utils.constants import DUMMY_TARGET_MODULES
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

import bfpf

ROUTES = """
import json, sys, torch, transformers as t
from peft import PeftModel
base, first, second, texts = *sys.argv[1:4], json.loads(sys.argv[4])
inputs = t.AutoTokenizer.from_pretrained(base, trust_remote_code=True)(texts, padding=True, return_tensors="pt")
def load(name): return t.AutoModelForSequenceClassification.from_pretrained(name, trust_remote_code=True)
def show(route, task, model):
    found = model(**inputs).logits.softmax(-1).tolist()
    print(json.dumps([route, task, list(model.config.id2label.values()), found]))

for task, adapter in enumerate([first, second]):
    show("auto", task, load(adapter))
    load(adapter).save_pretrained(f"again{task}")
    show("saved again", task, load(f"again{task}"))
    PeftModel.from_pretrained(load(base), adapter).merge_and_unload().save_pretrained(f"merged{task}")
    show("merged", task, load(f"merged{task}"))
peft, plain = PeftModel.from_pretrained(load(base), first, "task0"), load(base)
peft.load_adapter(second, "task1")
plain.load_adapter(second, "task1")
plain.load_adapter(first, "task0")
for task in (0, 1, 0, 1):
    for route, model in (("peft", peft), ("load_adapter", plain)):
        model.set_adapter(f"task{task}")
        show(route, task, model)
    assert plain.active_adapters() == [f"task{task}"]
peft.set_adapter("task0")
peft(**inputs)
peft.set_adapter("task1")
show("merged after switching", 1, peft.merge_and_unload())
"""


def test_every_stock_route_gives_the_same_scores_and_labels(base, adapters, tmp_path):
    lines = python_without_package(ROUTES, base, *adapters, json.dumps(TEXTS), cwd=tmp_path).splitlines()
    expected = [(bfpf.load(adapter).labels, scores(adapter)) for adapter in adapters]
    assert len(lines) == 15
    for route, task, labels, found in map(json.loads, lines):
        assert labels == expected[task][0], route
        np.testing.assert_allclose(found, expected[task][1], atol=1e-5, err_msg=route)


def test_a_saved_adapter_scores_as_it_did_in_training(base, tmp_path):
    options = {"base": base, "quick": True, "adapter": True, "max_steps": 10, "learning_rate": 1e-2}
    out = bfpf.train_classifier(TOPICS, tmp_path, eval=TOPICS, **options)
    trained = json.loads((out / "metrics.json").read_text(encoding="utf-8"))["student"]["calibration_error"]
    assert bfpf.evaluate(out, TOPICS)["calibration_error"] == pytest.approx(trained, abs=1e-5)
    assert not (out / "config.json").exists()


@pytest.mark.parametrize("targets", [DUMMY_TARGET_MODULES, ["query", "value"]])
def test_plain_trainer_resumes_and_keeps_the_best_adapter(base, tmp_path, targets):
    tokenizer = AutoTokenizer.from_pretrained(base, trust_remote_code=True)
    rows = [{**tokenizer(row["text"]), "label": index // 3} for index, row in enumerate(TOPICS)]
    inputs = tokenizer(TEXTS, padding=True, return_tensors="pt")

    def backbone(**options):
        torch.manual_seed(0)
        return AutoModelForSequenceClassification.from_pretrained(base, **options)

    def train(folder, checkpoint=None):
        config = LoraConfig(target_modules=targets, modules_to_save=["prompt_encoder"], task_type="SEQ_CLS")
        model = get_peft_model(backbone(id2label=dict(enumerate("甲乙丙"))), config)
        steps = {"save_steps": 2, "eval_steps": 2, "eval_strategy": "steps", "load_best_model_at_end": True}
        arguments = TrainingArguments(tmp_path / folder, max_steps=4, learning_rate=3e-3, use_cpu=True, **steps)
        trainer = Trainer(model, arguments, train_dataset=rows, eval_dataset=rows, processing_class=tokenizer)
        trainer.train(checkpoint)
        return model.eval()(**inputs).logits, trainer.state.best_model_checkpoint

    logits, best = train("whole")
    torch.testing.assert_close(train("resumed", str(tmp_path / "whole/checkpoint-2"))[0], logits)
    loaded = PeftModel.from_pretrained(backbone(), best)
    assert loaded.config.id2label == dict(enumerate("甲乙丙"))
    torch.testing.assert_close(loaded(**inputs).logits, logits)
    np.testing.assert_allclose(scores(best), logits.softmax(-1).detach(), atol=1e-5)


def test_an_adapter_on_a_bert_gets_a_backbone_that_can_move_with_it(bert, base, tmp_path):
    for _ in range(2):
        out = bfpf.train_classifier(REVIEWS, tmp_path / "here/a", base=bert, quick=True, adapter=True, max_steps=1)
    expected = scores(out)
    shutil.move(tmp_path / "here", tmp_path / "there")
    np.testing.assert_array_equal(scores(tmp_path / "there/a"), expected)
    with pytest.raises(bfpf.InputError, match="other weights"):
        bfpf.load(tmp_path / "there/a", base=base)


def test_a_taggers_adapter_on_a_classifier_says_what_works(base, adapters, tmp_path):
    tagger = bfpf.train_ner(ENTITIES, tmp_path, base=base, adapter=True, max_steps=1)
    model = AutoModelForSequenceClassification.from_pretrained(base)
    model.load_adapter(str(adapters[0]), "reviews")
    with pytest.raises(ValueError, match="Load the backbone twice"):
        model.load_adapter(str(tagger), "entities")
    assert (list(model.peft_config), model.active_adapters()) == (["reviews"], ["reviews"])
