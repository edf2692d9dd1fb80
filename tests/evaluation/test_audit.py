import pytest
from helpers import ROOT


@pytest.mark.parametrize("situation", ["plain", "stock phrases", "new rows", "new label", "more answers", "regions"])
def test_the_intervals_hold_the_truth(situation, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from audit import coverage

    held = coverage(situation, 200)
    assert held["with_a_figure"] == 100 and min(held["accuracy_holds"], held["worst_share_holds"]) >= 90
    assert held["width"] < (1.15 * held["wilson_width"] if situation == "plain" else 40)
