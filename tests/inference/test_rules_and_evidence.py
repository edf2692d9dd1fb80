import json
import random
import re
from unittest.mock import Mock

import pytest
from helpers import ENTITIES, REVIEWS, spans

import bfpf
from bfpf.data.examples import Example
from bfpf.data.rules import Rule
from bfpf.inference.patterns import Pattern
from bfpf.inference.rules import Rules
from bfpf.targets.labels import OneLabel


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


def test_patterns_match_as_in_pythons_re():
    generator = random.Random(0)
    atoms = [r"\w", r"\W", r"\d", r"\D", r"\s", r"\S", r"[^\W\d]", r"[\d好-]", r"[^\s公]", r"[\u4e00-\u9fa5]"]
    atoms += ["公司", "a", r"\.", ".", "(?:好|7)", r"[]a]"]
    for _ in range(150):
        parts = generator.choices(atoms, k=generator.randint(1, 3))
        source = "".join(part + generator.choice(["", "+", "{2,}", "+?", "{1,2}"]) for part in parts)
        pattern = Pattern(Rule("甲", source, True, ""))
        for text in ("".join(generator.choices("华为公司好aé7７ \u3000，。_😀]-.\n", k=20)) for _ in range(10)):
            expected = [found.span() for found in re.finditer(source.replace("7", "[7７]"), text)]
            assert (list(pattern.every(text)), pattern.first(text)) == (expected, next(iter(expected), None)), source


def test_rules_ignore_case_and_width(classifier):
    rules = [{"label": "差评", "word": "iPhone"}, {"label": "差评", "pattern": r"[0-9]+天没发|ＶＩＰ\?"}]
    texts = ["iphone发烫", "ｉＰｈｏｎｅ发烫", "7天没发", "７天没发", "vip？", "ｉＰｈｏｎｅｓ", "质量很好啊"]
    results = bfpf.load(classifier).predict(texts, rules=[*rules, {"label": "差评", "pattern": r"\W{4,}"}])
    assert [bool(result["rule"]) for result in results] == [True] * 5 + [False] * 2


def test_each_search_reads_a_short_stretch_and_a_match_may_lie_across_two():
    pattern, searched = Pattern(Rule("甲", "好.*退款|好", True, "")), []
    search = pattern._compiled.search
    pattern._compiled = Mock(search=lambda text, *edges: searched.append(edges) or search(text, *edges))
    assert len(list(pattern.every("好" * 3000))) == 3000 and max(end - start for start, end in searched[1:]) <= 1200
    text = "".join("山" * gap + "13800138000" for gap in range(0, 700, 33))
    assert list(Pattern(Rule("甲", r"1\d{10}", True, "")).every(text)) == [
        own.span() for own in re.finditer(r"\d+", text)
    ]


def test_a_word_boundary_must_be_asked_for_as_ascii_and_a_saved_one_still_works(classifier, tmp_path):
    with pytest.raises(bfpf.InputError, match=r"start the pattern with \(\?a\)"):
        bfpf.load(classifier, rules=[{"label": "好评", "pattern": r"\bvip\b"}])
    saved = {"format_version": 1, "rules": [{"label": "好评", "pattern": r"\bvip\b"}]}
    (tmp_path / "rules.json").write_text(json.dumps(saved))
    assert [len(Rules.load(tmp_path).matches(Example(text), OneLabel())) for text in ("我是vip用户", "viper")] == [1, 0]
