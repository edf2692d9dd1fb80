import pytest
import torch
from transformers import BertForPreTraining, Trainer, TrainingArguments

import modeling_bfpf as m
from bfpf.data.examples import Example
from bfpf.fitting.templates import compile_template
from bfpf.inference.batching import encode, plain_copy
from bfpf.inference.piecewise import PiecewiseTokenizer
from modeling_bfpf.template import MASK, TEXT, fill
from tokenization_bfpf import BfpfTokenizer


@pytest.fixture(scope="module")
def tokenizer(base):
    return BfpfTokenizer.from_pretrained(base)


@pytest.fixture
def batch(tokenizer):
    return tokenizer(["今天[MASK]气很好", "好"], ["是的", "不是这样的"], padding=True, return_tensors="pt")


def labels_for(batch):
    labels = torch.full_like(batch.input_ids, -100)
    labels[0, 3], labels[1, 1], labels[1, 4] = 200, 201, 202
    return {"labels": labels, "next_sentence_label": torch.tensor([0, 1])}


def test_full_depth_without_prompt_matches_bert(bert, batch):
    reference = BertForPreTraining.from_pretrained(bert)(**batch, **labels_for(batch), output_hidden_states=True)
    model = m.BfpfForPreTraining.from_pretrained(bert, prompt_length=0)
    ours, real = model(**batch, **labels_for(batch)), batch.attention_mask.bool()
    close = {"atol": 1e-4, "rtol": 0}
    torch.testing.assert_close(ours.prediction_logits[real], reference.prediction_logits[real], **close)
    torch.testing.assert_close(ours.seq_relationship_logits, reference.seq_relationship_logits, **close)
    torch.testing.assert_close(ours.loss, reference.loss, **close)
    layers = model.bert(**batch, output_hidden_states=True).hidden_states
    for mine, theirs in zip(layers, reference.hidden_states, strict=True):
        torch.testing.assert_close(mine[real], theirs[real], **close)


def test_training_scores_masked_positions_only_with_berts_gradients(bert, batch):
    still = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    reference = BertForPreTraining.from_pretrained(bert, **still).train()
    model = m.BfpfForPreTraining.from_pretrained(bert, prompt_length=0, **still).train()
    output = model(**batch, **labels_for(batch))
    assert output.prediction_logits.shape == (3, model.config.vocab_size)
    output.loss.backward()
    reference(**batch, **labels_for(batch)).loss.backward()
    ours = dict(model.named_parameters())
    for name, parameter in reference.named_parameters():
        gradient = torch.zeros_like(parameter) if ours[name].grad is None else ours[name].grad
        torch.testing.assert_close(gradient, parameter.grad, atol=1e-4, rtol=1e-4)


def test_classifier_matches_bert_on_the_filled_template(bert, tokenizer):
    template = compile_template("很[MASK]。{text}是[MASK]", tokenizer)
    model = m.BfpfForSequenceClassification.from_pretrained(bert, template_ids=template)
    reference = BertForPreTraining.from_pretrained(bert)
    texts = ["物流很快，第二天就到了", "好"]
    logits = model(**tokenizer(texts, padding=True, return_tensors="pt")).logits
    for text, found in zip(texts, logits, strict=True):
        ids = tokenizer(f"很[MASK]。{text}是[MASK]", return_tensors="pt").input_ids
        states = reference.bert(ids, output_hidden_states=True).hidden_states
        slots = reference.cls.predictions.transform(states[-1][ids == tokenizer.mask_token_id])
        expected = model.prompt.answers(torch.cat([slots, states[-2].mean(1)])[None])[0]
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)


def test_slots_depend_on_each_other(base):
    encoder = m.BfpfModel.from_pretrained(base).prompt_encoder
    encoder()[0].sum().backward()
    assert encoder.slots.weight.grad[1].abs().sum() > 0


def test_prompt_changes_states_but_not_their_alignment(base, batch):
    prompted = m.BfpfModel.from_pretrained(base)(**batch).last_hidden_state
    bare = m.BfpfModel.from_pretrained(base, prompt_length=0)(**batch).last_hidden_state
    assert prompted.shape == bare.shape == (*batch.input_ids.shape, 32)
    assert not torch.allclose(prompted, bare, atol=1e-3)


@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_changes_nothing(classifier, tokenizer, side):
    model = m.BfpfForSequenceClassification.from_pretrained(classifier)
    alone = tokenizer(["张三"], return_tensors="pt")
    beside = tokenizer(["张三", "好" * 400], padding=True, padding_side=side, return_tensors="pt")
    torch.testing.assert_close(model(**alone).logits[0], model(**beside).logits[0], atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(model.bert(**alone).pooler_output[0], model.bert(**beside).pooler_output[0])


def test_longest_input_runs_and_a_longer_one_is_refused(base):
    model = m.BfpfModel.from_pretrained(base)
    assert model(torch.full((1, 512), 200)).last_hidden_state.shape[1] == 512
    with pytest.raises(ValueError, match="513 tokens"):
        model(torch.full((1, 513), 200))


@pytest.mark.parametrize("sizes", [(5000, 0), (5000, 5000), (3, 5000), (5000, 3), (6, 7), (2, 2)])
def test_template_survives_any_length_and_cuts_like_the_command(tokenizer, sizes):
    config, row = m.BfpfConfig(), Example("好" * sizes[0], "差" * sizes[1] or None)
    inputs = tokenizer(row.text, row.pair, return_tensors="pt")
    filled = fill([-1, TEXT, MASK], 11, config, inputs.input_ids, inputs.attention_mask.bool(), inputs.token_type_ids)
    [cut] = encode(PiecewiseTokenizer(plain_copy(tokenizer.backend_tokenizer)), [row], 11)
    assert filled.ids[filled.mask].tolist() == [101, -1, *cut.ids[1:-1], 103, 102]
    assert filled.types[filled.mask].tolist()[2:-2] == cut.types[1:-1]
    assert len(cut.ids) - 2 - bool(row.pair) == min(11, sum(sizes))


def test_special_tokens_in_a_text_stay_text(classifier, tokenizer):
    model, text = m.BfpfForSequenceClassification.from_pretrained(classifier), "好[unused1][MASK][SEP]"
    spelled = tokenizer(text, split_special_tokens=True, return_tensors="pt")
    torch.testing.assert_close(model(**tokenizer(text, return_tensors="pt")).logits, model(**spelled).logits)


@pytest.mark.parametrize("head", [name for name in m.__all__ if name.startswith("BfpfFor")] + ["BfpfModel"])
def test_every_head_saves_and_loads_whole(classifier, batch, head, tmp_path):
    model = getattr(m, head).from_pretrained(classifier)
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    model.save_pretrained(tmp_path)
    again, report = getattr(m, head).from_pretrained(tmp_path, output_loading_info=True)
    assert not report["missing_keys"] and not report["unexpected_keys"]
    torch.testing.assert_close(again(**batch, return_dict=False)[0], model(**batch)[0])


def test_gradient_accumulation_does_not_scale_the_loss(classifier, tokenizer, tmp_path):
    def loss(size, accumulation):
        model = m.BfpfForSequenceClassification.from_pretrained(classifier)
        rows = [{**tokenizer("好" * (n + 1)), "label": n % 2} for n in range(4)]
        arguments = TrainingArguments(
            tmp_path, size, max_steps=1, gradient_accumulation_steps=accumulation, use_cpu=True, save_strategy="no"
        )
        return Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer).train().training_loss

    assert loss(2, 2) == pytest.approx(loss(4, 1), rel=1e-4)


def test_a_larger_vocabulary_gets_scores(base, batch):
    model = m.BfpfForMaskedLM.from_pretrained(base)
    model.resize_token_embeddings(2000, mean_resizing=False)
    assert model(**batch).logits.shape[-1] == 2000


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="Upgrade"):
        m.BfpfConfig(format_version=99)
