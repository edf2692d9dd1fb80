import numpy as np
import pytest
from helpers import ENTITIES, REVIEWS, spans
from scipy import stats

import bfpf
from bfpf.evaluation.intervals import f1_interval, paired_p_value, wilson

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
