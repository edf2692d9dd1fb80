from datetime import date

import numpy as np
import pytest
from helpers import ENTITIES, REVIEWS, spans, write_rows
from scipy import stats

import bfpf
from bfpf.evaluation.intervals import f1_interval, paired_p_value, wilson
from bfpf.evaluation.outcomes import Outcome, accepted
from bfpf.targets.labels import OneLabel

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.parametrize(("right", "count"), [(0, 5), (5, 5), (3, 11), (900, 1000), (2600, 5000)])
def test_the_interval_and_the_paired_test_match_scipy(right, count):
    expected = stats.binomtest(right, count)
    assert wilson(right, count) == pytest.approx(list(expected.proportion_ci(method="wilson")), abs=1e-9)
    assert paired_p_value(right, count - right) == pytest.approx(expected.pvalue)


def test_the_interval_of_f1_matches_scipys_bootstrap():
    counts = np.random.default_rng(0).poisson([2, 1], (200, 2))
    expected = stats.bootstrap(
        tuple(counts.T),
        lambda right, wrong: 2 * sum(right) / (2 * sum(right) + sum(wrong)),
        paired=True,
        method="percentile",
        n_resamples=2000,
        random_state=0,
    )
    assert f1_interval(counts) == pytest.approx(list(expected.confidence_interval), abs=0.005)


def test_rows_that_were_trained_on_are_counted_for_an_export_too(classifier, tmp_path, caplog):
    bfpf.export(classifier, tmp_path)
    for model in (classifier, tmp_path):
        assert bfpf.evaluate(model, [*REVIEWS[:3], {"text": "新", "label": "好评"}])["trained_on"] == 3
    assert "3 of these 4 rows were trained on" in caplog.text


def test_a_comparison_counts_what_was_fixed_and_broken(classifier):
    right = [
        own["label"] == row["label"] for own, row in zip(bfpf.load(classifier).predict(REVIEWS), REVIEWS, strict=True)
    ]
    ruled = [(row["label"] == "差评", was) for row, was in zip(REVIEWS, right, strict=True) if "很" in row["text"]]
    fixed, broken = ruled.count((True, False)), ruled.count((False, True))
    options = {"against": classifier, "rules": [{"label": "差评", "word": "很"}]}
    found = bfpf.evaluate(classifier, REVIEWS, **options)
    assert found["rules"] == [{"rule": "很", "matched": len(ruled), "fixed": fixed, "broken": broken}]
    assert (found["against"]["fixed"], found["against"]["broken"]) == (fixed, broken) != (0, 0)
    changes = bfpf.evaluate(classifier, [row["text"] for row in REVIEWS], **options)["against"]
    share = changes["shares"]["差评"]
    assert changes["changed"] == fixed + broken == pytest.approx(32 * (share["new"] - share["old"]))


def test_the_report_with_sixty_classes_keeps_text_as_text(page, base, tmp_path):
    rows = [{"text": f"{n}{MARKUP}", "label": f"{MARKUP}{n % 60}"} for n in range(120)]
    model = bfpf.train_classifier(rows, tmp_path / "m", base=base, quick=True, max_steps=1)
    found = bfpf.evaluate(model, rows[:60] + [{**rows[0], "text": "山"}], against=model, html=tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    text = page.inner_text("body")
    assert f"{MARKUP}59" in text and f"{found['accuracy']:.1%}" in text and not page.locator("script").count()


def test_a_taggers_report(page, tagger, tmp_path):
    rows = [*ENTITIES, {"text": ENTITIES[0]["text"] + MARKUP, "entities": []}]
    bfpf.evaluate(tagger, rows, against=tagger, html=tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    assert MARKUP in page.inner_text("body") and spans(ENTITIES[0])[0][2] in page.inner_text("body")


def test_every_broken_row_is_listed_first_and_prints(page, base, tmp_path):
    rows = [{"text": "好", "text_pair": "山水"[n % 2], "label": str(n % 2)} for n in range(4)]
    folder = bfpf.train_classifier(rows, tmp_path / "月度模型", base=base, quick=True, max_steps=1)
    old, new = (bfpf.load(folder, rules=[{"label": label, "word": "第"}]) for label in "01")
    test = [{"text": f"第{n}条", "text_pair": f"之{n}", "label": "1" if n < 50 else "0"} for n in range(289)]
    test.append({"text": " ", "text_pair": "", "label": "0"})
    found = bfpf.evaluate(new, write_rows(tmp_path / "十月.jsonl", test), against=old, html=tmp_path / "a.html")
    assert (found["texts"], found["blank"], "void" in found["against"]) == (289, 1, False)
    page.goto((tmp_path / "a.html").as_uri())
    broken, fixed = (page.locator(f"h2:text('{name}') + .scroll") for name in ("Broken", "Fixed"))
    assert [table.locator("tbody tr").count() for table in (broken, fixed)] == [239, 50]
    assert "之288" in broken.inner_text() and broken.bounding_box()["y"] < fixed.bounding_box()["y"]
    assert page.locator(".matrix thead th").all_inner_texts() == ["", "0", "1"]
    text = page.inner_text("body")
    assert text.count("月度模型") == 2 and "十月.jsonl" in text and date.today().isoformat() in text
    assert str(tmp_path) not in text
    page.emulate_media(media="print")
    assert broken.evaluate("table => table.scrollHeight - table.clientHeight") == 0
    page.emulate_media(media="screen")


def test_a_comparison_that_cannot_be_fair_says_why(classifier, adapters, tmp_path):
    unseen = [{"text": "山", "label": "好评"}]
    for old, rows, reason in (
        (adapters[0], REVIEWS, "earlier model was trained on 32"),
        (adapters[1], unseen, "no label"),
    ):
        assert reason in bfpf.evaluate(classifier, rows, against=old, html=tmp_path / "a.html")["against"]["void"]
        report = (tmp_path / "a.html").read_text(encoding="utf-8")
        assert reason in report and "chance" not in report


def test_a_threshold_as_it_is_shown_reaches_its_target():
    generator = np.random.default_rng(0)
    for _ in range(30):
        scores = generator.uniform(0.99, 1, 300)
        right = generator.random(300) < (scores - 0.99) * 30 + 0.7
        results = [{"label": "甲", "score": score, "scores": {"甲": score, "乙": 1 - score}} for score in scores]
        outcomes = [
            Outcome(OneLabel(), None, ("乙甲"[int(hit)],), own) for own, hit in zip(results, right, strict=True)
        ]
        for found in (own for own in accepted(outcomes) if own["threshold"]):
            assert right[scores >= float(f"{found['threshold']:.4f}")].mean() == found["accuracy"] >= found["target"]
