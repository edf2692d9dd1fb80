"""What to fix first, the history, cross-tabulations, aliases, and the rows behind each figure."""

import csv
import json
from collections import Counter
from datetime import datetime

import numpy as np
import openpyxl
import pytest
from helpers import DATA, ROOT, write_rows
from playwright.sync_api import expect
from scipy.stats import binomtest

import bfpf
from bfpf.evaluation.correction import Confusion, rows_to_halve
from bfpf.reporting.aliases import as_table, proposed_groups, read_aliases
from bfpf.reporting.costs import costs
from bfpf.serving.annotate_app import create_app

FILE, MARKUP = DATA / "takeaway.csv", "</script><img src=x onerror=alert(1)>{a|b}"
with FILE.open(encoding="utf-8-sig") as lines:
    ROWS = list(csv.DictReader(lines))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return bfpf.train_model(ROWS[:200], tmp_path_factory.mktemp("model"), targets="评价:aspects")


@pytest.fixture(scope="module")
def model(folder):
    return bfpf.load(folder)


@pytest.fixture(scope="module")
def made(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    rows = [{**row, "门店": row["门店"].replace("望京店", MARKUP)} for row in ROWS]
    rows[-1] = {**rows[-1], "评论": f"{MARKUP}，配送太慢了"}
    options = {
        "by": ["日期", "门店", "菜品", "评价"],
        "rating": "星级",
        "html": folder / "a.html",
        "out": folder / "a.xlsx",
    }
    return bfpf.report(model, rows, **options), folder


@pytest.fixture
def simulation(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.setattr("bfpf.reporting.subject.find_issues", lambda periods: [])
    import history

    return history


def test_it_finds_what_was_put_into_the_sample(made):
    """Late deliveries cost the most and rose in July, one shop's portions are small, and cutlery is new in October."""
    report, _ = made
    first = report["fix_first"]["complaints"][0]
    assert (first["name"], first["rank"], first["trend"]["direction"], first["trend"]["period"]) == (
        "配送:差",
        1,
        "rose",
        "2026-07",
    )
    assert len(first["quotes"]) == 3 and all("start" in quote for quote in first["quotes"])
    assert {(change["label"], change["period"]) for change in report["changes"]} == {
        ("配送:差", "2026-07"),
        ("配送:好", "2026-07"),
    }
    [issue] = report["new_groups"]
    true = Counter(row["日期"][:7] for row in ROWS if set("筷勺") & set(row["评论"]) or "餐具" in row["评论"])
    assert issue["period"] == "2026-10" and "筷子" in issue["words"]
    assert all(0.6 * true[period] <= rows <= true[period] for period, rows in issue["course"].items())
    shops = report["columns"]["评价"]["by"]["门店"]
    assert max(shops, key=lambda shop: shops[shop]["shares"]["份量:差"]["share"]) == "国贸店"
    polarities = report["columns"]["评价"]["by"]["评价"]["配送"]["shares"]
    assert polarities.keys() == {"配送:好", "配送:差"} and sum(
        own["share"] for own in polarities.values()
    ) == pytest.approx(1)


def test_every_figure_leads_to_its_rows_and_users_text_stays_text(made, page):
    report, folder = made
    page.goto((folder / "a.html").as_uri())
    first = report["fix_first"]["complaints"][0]
    page.locator(".complaint h3 button").first.click()
    expect(page.locator("#about")).to_contain_text(f"共 {first['rows']} 行")
    while page.locator("#more").is_visible():
        page.click("#more")
    assert page.locator("#list li").count() == page.locator("#list mark").count() == first["rows"]
    expect(page.locator("#list li").last).to_contain_text(MARKUP)
    page.keyboard.press("Escape")
    shares = report["columns"]["评价"]["shares"]
    bars = page.locator("[data-chart*=bars]").first
    bars.click(position={"x": 150, "y": 20})
    expect(page.locator("#about")).to_contain_text(f"共 {next(iter(shares.values()))['rows']} 行")
    page.keyboard.press("Escape")
    page.get_by_title(f"份量:差 · {MARKUP}").click()
    expect(page.locator("#about")).to_contain_text(
        f"共 {report['columns']['评价']['by']['门店'][MARKUP]['shares']['份量:差']['rows']} 行"
    )
    page.keyboard.press("Escape")
    page.get_by_label("酸菜魚 → 酸菜鱼").or_(page.get_by_label("酸菜鱼 → 酸菜魚")).check()
    with page.expect_download() as download:
        page.click("#accept")
    [pair] = read_aliases(download.value.path()).items()
    assert set(pair) == {"酸菜魚", "酸菜鱼"}


def test_a_charts_labels_and_tooltips_are_text(simulation, page, tmp_path):
    model, rows, _ = simulation.simulated(0, 50, 0)
    model.targets = [model.targets[0].with_labels([MARKUP, "b", "c", "d"])]
    bfpf.report(model, rows, html=tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    chart = page.locator(".chart")
    place = [point["name"] for point in json.loads(chart.get_attribute("data-chart"))["points"]].index(MARKUP)
    chart.hover(position={"x": 200, "y": 22 + 24 * place})
    expect(chart.locator("span")).to_contain_text(MARKUP)


def test_the_workbook_has_numbers_and_dates(made):
    book = openpyxl.load_workbook(made[1] / "a.xlsx")
    rank, name, rows, _, _, lost = list(book["先解决什么"].values)[1][:6]
    assert (rank, name, type(rows), type(lost)) == (1, "配送:差", int, float)
    assert {row[-1] for row in list(book["变化"].values)[1:]} == {datetime(2026, 7, 1)}


def test_no_text_is_left_when_asked(model, tmp_path):
    files = {"html": tmp_path / "a.html", "out": tmp_path / "a.xlsx"}
    report = bfpf.report(model, ROWS[1000:], by="日期", no_texts=True, **files)
    cells = [cell for sheet in openpyxl.load_workbook(files["out"]) for row in sheet.values for cell in row]
    written = files["html"].read_text("utf-8") + str(report) + str(cells)
    assert report["new_groups"] and not [
        row for row in ROWS[1000:] if len(row["评论"]) > 6 and row["评论"][:7] in written
    ]


def test_files_and_a_date_give_what_one_sheet_does(model, folder, run, tmp_path):
    files, rows = [], [row for row in ROWS if row["日期"] >= "2026-09"]
    for month in ("09", "10", "11", "12"):
        with (file := tmp_path / f"{month}.csv").open("w", encoding="utf-8", newline="") as lines:
            csv.writer(lines).writerows([ROWS[0], *(row.values() for row in rows if row["日期"][5:7] == month)])
        files.append(file)
    whole, (status, [by_file], _) = bfpf.report(model, rows, by="日期:month"), run("report", folder, *files)
    assert bfpf.report(model, files, by="日期:month")["history"] == whole["history"]
    assert (
        status == 0
        and by_file["history"]["lines"] == whole["history"]["lines"]
        and by_file["new_groups"][0]["period"] == "10"
    )
    since, apart = bfpf.report(model, rows, since="2026-10-01"), bfpf.report(model, files[1:], since=files[0])
    assert [since[key] for key in ("rows", "shares", "changes")] == [
        apart[key] for key in ("rows", "shares", "changes")
    ]
    for data, options, message in (
        ([*files, files[0]], {}, "counted twice"),
        (rows, {"since": "2027-01-01"}, "no row"),
        (rows, {"rating": "门店"}, "not a rating"),
    ):
        with pytest.raises(bfpf.InputError, match=message):
            bfpf.report(model, data, **options)


def test_aliases_are_counted_together(model, tmp_path):
    (file := tmp_path / "aliases.csv").write_text("牛肉面,红烧牛肉面，牛肉麵\n", encoding="gbk")
    report = bfpf.report(model, ROWS[:300], by="菜品", aliases=file)
    assert report["columns"]["评价"]["by"]["菜品"]["牛肉面"]["rows"] == sum("牛肉" in row["菜品"] for row in ROWS[:300])
    assert sorted(map(sorted, report["proposed_aliases"])) == [["酸菜魚", "酸菜鱼"], ["黄焖鸡", "黄焖鸡米饭"]]
    assert read_aliases({"a": "b", "b": "c"}) == {"a": "c", "b": "c"}
    with pytest.raises(bfpf.InputError, match="its own alias"):
        read_aliases({"a": "b", "b": "c", "c": "b"})


def test_saved_aliases_are_read_whole_and_opposites_are_not_proposed(tmp_path):
    aliases = {"鱼、虾": "海鲜", "套餐A，大": "=套餐"}
    (tmp_path / "aliases.csv").write_text(as_table(aliases), encoding="utf-8-sig", newline="")
    assert read_aliases(tmp_path / "aliases.csv") == aliases
    assert proposed_groups([Counter(["满意", "不满意", "很满意"])]) == [["满意", "很满意"]]


def test_stars_that_say_nothing_leave_the_complaints_ranked_by_size(model):
    by_size = bfpf.report(model, ROWS[:400])["fix_first"]
    for stars in (lambda n, row: row["星级"] if n < 6 else "", lambda n, row: "5"):
        rows = [{**row, "星级": stars(n, row)} for n, row in enumerate(ROWS[:400])]
        assert bfpf.report(model, rows, rating="星级")["fix_first"] == by_size and by_size["complaints"]


def test_files_are_put_in_the_order_of_their_dates(model, tmp_path):
    months = {month: [row for row in ROWS if row["日期"][5:7] == f"{month:02}"] for month in (10, 8, 9)}
    files = [write_rows(tmp_path / f"{month}月.jsonl", rows) for month, rows in months.items()]
    assert bfpf.report(model, files)["history"]["periods"] == ["8月", "9月", "10月"]


def test_a_trend_is_one_of_the_changes_and_an_issue_that_ended_is_not_ranked(model):
    report = bfpf.report(model, ROWS, since="2026-10-01", by="日期")
    moved = {own["label"] for own in report["fix_first"]["complaints"] if "old" in own["trend"]}
    assert moved == {own["label"] for own in report["changes"] if own["label"].endswith("差")}
    later = [{**row, "日期": row["日期"].replace("2026", "2027")} for row in ROWS if row["日期"] < "2026-04"]
    report = bfpf.report(model, [*ROWS, *later], by="日期")
    assert report["new_groups"] and all(own["label"] for own in report["fix_first"]["complaints"])


def test_an_audit_of_one_row_moves_no_share(model, folder, tmp_path):
    rows = [{"评论": row["评论"]} for row in ROWS[300:400]]
    with bfpf.Annotation(rows, targets="评价:aspects", predictions=folder, answers=tmp_path / "a", quick=True) as work:
        work.answer(work.audit(1)[0]["id"], ["份量:好"])
    before, after = (bfpf.report(model, rows, reviewed=own)["shares"]["份量:好"] for own in (None, tmp_path / "a"))
    assert abs(after["share"] - before["share"]) < 0.03 and after["low"] is None


def test_groups_that_would_clash_or_quote_texts_are_refused(model):
    with pytest.raises(bfpf.InputError, match="in two ways"):
        bfpf.report(model, ROWS[:50], by=["日期:week", "日期:month"])
    with pytest.raises(bfpf.InputError, match="would be texts"):
        bfpf.report(model, ROWS[:50], by="评论", no_texts=True)


def test_the_labelling_page_keeps_the_aliases_that_are_accepted(page, serve, tmp_path):
    with bfpf.Annotation(
        ROWS[150:260], targets=["评价:aspects", "星级:rating"], answers=tmp_path / "answers", quick=True
    ) as work:
        work.wait()
        page.goto(f"{serve(create_app(work, tmp_path / 'out.xlsx', tmp_path / 'model', 'token'))}/#token")
        page.click("[data-tab=report]")
        frame = page.frame_locator("#report")
        frame.locator(".complaint h3 button").first.click()
        expect(frame.locator("#list mark").first).to_be_visible()
        frame.locator("dialog form button").click()
        page.get_by_label("菜品").check()
        page.click("#make-report")
        page.get_by_text("Count “黄焖鸡米饭” as “黄焖鸡”?").click()
        expect(page.locator("#aliases")).to_contain_text("“黄焖鸡米饭” counts as “黄焖鸡”")
    assert read_aliases(tmp_path / "answers.aliases.csv") == {"黄焖鸡米饭": "黄焖鸡"}


def test_stars_that_a_person_corrected_count_in_the_costs(tmp_path):
    targets, rows = ["评价:aspects", "星级:rating"], ROWS[:200]
    model = bfpf.load(bfpf.train_model(rows, tmp_path / "m", targets=targets))
    texts = Counter(row["评论"] for row in rows)
    wrong = [place for place, row in enumerate(rows) if row["星级"] == "1" and texts[row["评论"]] == 1][:8]
    typed = [{**row, "星级": "5"} if place in wrong else row for place, row in enumerate(rows)]
    with bfpf.Annotation(typed, targets=targets, answers=tmp_path / "answers", quick=True) as work:
        for place in wrong:
            work.answer(work.search(rows[place]["评论"])[0]["id"], {"星级": "1"})

    def costs_of(sheet, reviewed=None):
        return [own["cost"] for own in bfpf.report(model, sheet, reviewed=reviewed)["fix_first"]["complaints"]]

    assert costs_of(typed, tmp_path / "answers") == costs_of(rows) != costs_of(typed)


def test_costs_are_those_of_least_squares_with_robust_errors():
    generator = np.random.default_rng(0)
    marks, stars = (generator.random((200, 3)) < 0.2).astype(float), generator.integers(1, 6, 200).astype(float)
    inputs = np.column_stack([np.ones(200), marks])
    slopes = np.linalg.lstsq(inputs, stars)[0]
    left_out = np.array([np.linalg.lstsq(np.delete(inputs, row, 0), np.delete(stars, row))[0] for row in range(200)])
    losses, totals = costs(marks, stars, np.arange(200))
    assert losses.values == pytest.approx(-slopes[1:]) and totals.values.sum() == pytest.approx(
        slopes[0] - stars.mean()
    )
    assert losses.covariance == pytest.approx((left_out - slopes)[:, 1:].T @ (left_out - slopes)[:, 1:])


def test_complaints_that_cannot_be_told_apart_are_not_ranked(simulation):
    model, rows, _ = simulation.simulated(0, 2000, 0)
    for guess in model._guesses.values():
        guess[3] = guess[0]
    first, *others = bfpf.report(model, rows, rating="stars")["fix_first"]["complaints"]
    assert {first["name"], *first["together_with"]} == {"物流", "包装"} and len(others) == 2
    assert [own["rank"] for own in bfpf.report(model, rows)["fix_first"]["complaints"]][:2] == [1, 1]


def test_an_audit_corrects_a_cost_that_the_models_mistakes_hide(simulation, tmp_path):
    model, rows, answers = simulation.simulated(0, 3000, 0.3, is_calibrated=False)
    raw, corrected = (
        bfpf.report(model, rows, rating="stars", reviewed=file)["fix_first"]["complaints"][0]["stars_lost"]
        for file in (None, simulation.audit(rows, answers, tmp_path, 500))
    )
    assert raw["value"] < 0.8 and raw["low"] is raw["high"] is None
    assert corrected["low"] < 1 < corrected["high"] < corrected["low"] + 0.6


def test_a_complaint_that_the_audit_hardly_met_keeps_the_models_cost(simulation, tmp_path, monkeypatch):
    monkeypatch.setattr(simulation, "SHARES", (0.3, 0.3, 0.01, 0.3))
    model, rows, answers = simulation.simulated(0, 3000, 0.3, is_calibrated=False)
    raw, audited = (
        {
            own["label"]: own["cost"]
            for own in bfpf.report(model, rows, rating="stars", reviewed=file)["fix_first"]["complaints"]
        }
        for file in (None, simulation.audit(rows, answers, tmp_path, 60))
    )
    assert audited["物流"]["low"] is not None and audited["客服"]["low"] is None
    assert audited["客服"]["value"] == pytest.approx(raw["客服"]["value"], abs=0.001)


def test_a_model_that_knows_its_mistakes_gives_true_costs(simulation):
    lost = bfpf.report(*simulation.simulated(0, 6000, 0.3)[:2], rating="stars")["fix_first"]["complaints"][0][
        "stars_lost"
    ]
    assert 0.88 < lost["value"] < 1.12


def test_a_cost_has_an_interval_if_people_answered_every_row(simulation):
    model, rows, answers = simulation.simulated(0, 2000, 0.3, is_calibrated=False)
    answered = [{**row, "问题": "、".join(answers[row["text"]]) or "无"} for row in rows]
    lost = bfpf.report(model, answered, rating="stars")["fix_first"]["complaints"][0]["stars_lost"]
    assert lost["low"] < 1 < lost["high"] < lost["low"] + 0.3


def test_a_long_history_with_no_change_seldom_shows_one(simulation):
    alarms = [bool(bfpf.report(*simulation.simulated(seed, 600, 0.1)[:2], by="date")["changes"]) for seed in range(30)]
    assert sum(alarms) <= 2


def test_a_small_audit_gives_narrow_intervals_that_hold(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from audit import narrowing

    good, useless = narrowing(5000, 0.5), narrowing(5000, 0.5, accuracy=0.5)
    assert good["narrower"] >= 33.3 and useless["narrower"] >= 0 and min(good["holds"], useless["holds"]) >= 94
    [scores] = Confusion(*np.array([[30.0], [10], [5], [55]])).scores()
    assert list(scores["precision"].values()) == pytest.approx([0.75, *binomtest(30, 40).proportion_ci()])
    assert list(scores["recall"].values()) == pytest.approx([30 / 35, *binomtest(30, 35).proportion_ci()])
    assert (rows_to_halve(100, 10**9), rows_to_halve(100, 400)) == (300, 150)
