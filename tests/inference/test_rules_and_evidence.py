import pytest
from helpers import ENTITIES, REVIEWS, spans

import bfpf


def test_the_first_matching_rule_decides_and_travels_with_an_export(classifier, tmp_path):
    (tmp_path / "rules.csv").write_text("label,word,pattern\n差评,退货,\n好评,,\\d星\n", encoding="gbk")
    bfpf.export(classifier, tmp_path / "export", rules=tmp_path / "rules.csv")
    both, second, none = bfpf.load(tmp_path / "export").predict(["5星但是退货", "5星", "还行"])
    assert [(own["label"], own["rule"]) for own in (both, second)] == [("差评", "退货"), ("好评", r"\d星")]
    assert none["rule"] is None and bfpf.load(classifier).predict("还行").keys() == {"text", "label", "score", "scores"}


def test_a_rules_entity_wins_over_the_models(tagger):
    model, text = bfpf.load(tagger), f"😀{ENTITIES[0]['text']}13800138000"
    (start, end, _), *others = spans(model.predict(text[:-11]))
    rules = [{"label": "甲", "word": text[start : end + 1]}, {"label": "电话", "pattern": r"1\d{10}"}]
    found = spans(model.predict(text, rules=rules))
    assert (found[0], found[-1]) == ((start, end + 1, "甲"), (len(text) - 11, len(text), "电话")) and found[1][0] > end


@pytest.mark.parametrize("pattern", ["(", "(?=好)", "好*"])
def test_a_bad_pattern_is_named_with_its_row(classifier, pattern):
    with pytest.raises(bfpf.InputError, match="row 2: the pattern"):
        bfpf.load(classifier).predict(
            "好", rules=[{"label": "好评", "word": "好"}, {"label": "好评", "pattern": pattern}]
        )


def test_a_pattern_that_would_backtrack_for_ever_ends(classifier):
    assert bfpf.load(classifier).predict("好" * 5000, rules=[{"label": "好评", "pattern": "(好+)+差"}])["rule"] is None


def test_deleting_the_first_span_lowers_the_score(classifier):
    model = bfpf.load(classifier)
    results = [own for own in model.predict([f"😀{row['text']}" for row in REVIEWS], explain=True) if own["evidence"]]
    assert len(results) > 20
    for result in results:
        text, first = result["text"], result["evidence"][0]
        assert text[first["start"] : first["end"]] == first["text"]
        assert model.predict(text[: first["start"]] + text[first["end"] :])["scores"][result["label"]] < result["score"]
