"""The page that asks, from a dropped sheet to the next month's report."""

import csv
import io
import json
import shlex
import shutil

import pytest
from fastapi.testclient import TestClient
from helpers import DATA
from openpyxl import Workbook, load_workbook
from playwright.sync_api import expect

import bfpf
from bfpf.annotation.preview import preview
from bfpf.annotation.project import Project
from bfpf.data.options import ReadOptions
from bfpf.serving.start_app import create_start_app

with (DATA / "takeaway.csv").open(encoding="utf-8-sig") as lines:
    HEADER, *ROWS = csv.reader(lines)


def as_csv(rows, header=HEADER):
    csv.writer(table := io.StringIO()).writerows([header, *rows])
    return table.getvalue().encode("utf-8-sig")


JANUARY, DECEMBER = as_csv([[*row[:-1], row[-1] * (n < 30)] for n, row in enumerate(ROWS[:80])]), as_csv(ROWS[-60:])
CHOICES = {"text": ["评论"], "date": "日期", "targets": ["评价:aspects"]}


def client_of(folder):
    app = create_start_app(Project(folder), None, "token", {"quick": True})
    return TestClient(app, base_url="http://127.0.0.1", headers={"Authorization": "Bearer token"})


def test_from_a_dropped_sheet_to_the_next_months_report(page, serve, tmp_path):
    def drop(name, content):
        page.set_input_files("#file", {"name": name, "mimeType": "text/csv", "buffer": content})
        expect(page.locator("#about")).to_contain_text(name)

    page.goto(f"{serve(create_start_app(Project(tmp_path / 'work'), None, 'token', {'quick': True}))}/#token")
    drop("一月.csv", JANUARY)
    roles = [select.input_value() for select in page.locator("th select").all()]
    assert roles == ["date", "unused", "unused", "stars", "text", "unused"]
    expect(page.locator(".question input").first).to_have_value("评价")
    page.get_by_role("button", name="Which one class").click()
    page.keyboard.type("投诉、表扬\n")
    expect(page.locator("#choices")).to_contain_text("投诉")
    page.click("[data-tab=finish]")
    with page.expect_download(timeout=60_000) as download:
        page.click("#download")
    book = load_workbook(io.BytesIO(download.value.path().read_bytes()))
    assert "final_评价" in [cell.value for cell in book.active[1]] and book.active.max_row == 81

    page.click("#to-sheets")
    expect(page.locator("#start")).to_have_text("Go on")
    drop("十二月.csv", as_csv([row[:-1] for row in ROWS[-60:]], [*HEADER[:3], "评分", "内容"]))
    expect(page.locator(".question")).to_have_count(2)
    expect(page.get_by_label("评分", exact=True)).to_have_value("stars")
    page.locator(".question button").nth(1).click()
    page.click("#start")
    expect(page.locator("[data-tab=audit]")).to_have_attribute("aria-current", "true", timeout=60_000)
    page.click("[data-tab=report]")
    expect(page.frame_locator("#report").locator("body")).to_contain_text("Compared with 一月.csv", timeout=60_000)
    expect(page.locator("#by").get_by_label("日期")).to_be_checked()
    page.click("#history")
    expect(page.frame_locator("#report").locator("body")).to_contain_text("一月.csv … 十二月.csv", timeout=60_000)


def test_a_copy_of_the_folder_has_the_answers_and_so_has_the_command_that_is_shown(tmp_path, monkeypatch, run):
    with client_of(tmp_path / "work") as client:
        choices = {"id": client.post("/upload?name=a b.csv", content=JANUARY).json()["id"], **CHOICES}
        address = "/" + client.post("/open", json=choices).json()["address"]
        assert "/" + client.post("/open", json=choices).json()["address"] == address
        client.post(f"{address}step", json={"action": "answer", "id": 70, "answers": {"评价": ["新的:差"]}})
        code = client.post("/code", json=choices).json()
        client.post("/open", json={**choices, "id": client.post("/upload?name=b.csv", content=DECEMBER).json()["id"]})
        stale = client.post(f"{address}step", json={"action": "answer", "id": 0, "answers": {"评价": []}})
        assert stale.status_code == 409 and client.get(address).url.path == "/"

    def labels(status):
        return [label["name"] for label in status["targets"][0]["labels"] if label["count"]]

    monkeypatch.chdir(shutil.move(tmp_path / "work", tmp_path / "同事"))
    with client_of(tmp_path / "同事") as client:
        assert [own["name"] for own in client.get("/project").json()["sheets"]] == ["a_b.csv", "b.csv"]
        address = "/" + client.post("/open", json=choices).json()["address"]
        assert "新的:差" in labels(client.get(f"{address}status").json())
    seen = []

    def look(app, listener):
        token = app.user_middleware[0].kwargs["dispatch"].__closure__[0].cell_contents
        client = TestClient(app, base_url="http://127.0.0.1", headers={"Authorization": f"Bearer {token}"})
        seen.append(labels(client.get("/status").json()))

    monkeypatch.setattr("bfpf.serving.web.run", look)
    run(*shlex.split(code["command"])[1:], "--quick", "--port", "0")
    exec(code["python"].removesuffix(")") + "quick=True, port=0)")
    assert len(seen) == 2 and all("新的:差" in own for own in seen)


def test_each_sheet_is_read_in_its_own_way_and_a_later_version_replaces_it(tmp_path):
    book = Workbook()
    for sheet, rows in ((book.active, ROWS[300:309]), (book.create_sheet("一月"), ROWS[:40])):
        for row in ([*HEADER[:4], "顾客的话", "评价"], *rows):
            sheet.append(row)
    book.save(content := io.BytesIO())
    with client_of(tmp_path / "work") as client:

        def opened(name, content, **choices):
            id = client.post(f"/upload?name={name}", content=content).json()["id"]
            return "/" + client.post("/open", json={"id": id, **CHOICES, **choices}).json()["address"]

        def names():
            return [own["name"] for own in client.get("/project").json()["sheets"]]

        address = opened("a.xlsx", content.getvalue(), sheet="一月", text=["顾客的话"])
        client.post(f"{address}step", json={"action": "answer", "id": 0, "answers": {"评价": ["新的:好"]}})
        address = opened("b.csv", DECEMBER)
        client.post(f"{address}step", json={"action": "answer", "id": 0, "answers": {"评价": ["新的:差"]}})
        address = opened("c.csv", as_csv(ROWS[-62:]))
        assert names() == ["a.xlsx", "c.csv"]
        [row] = client.post(f"{address}search", json={"word": ROWS[-60][4]}).json()["rows"]
        assert row["answer"] == ["新的:差"]
        assert "102 rows" in client.post("/history", json={"language": "en"}).json()["html"]
        client.post("/forget", json={"id": client.get("/project").json()["sheets"][0]["id"]})
        assert names() == ["c.csv"] and client.get(f"{address}status").status_code == 409


def test_a_downloaded_sheet_brings_its_corrections_back(tmp_path):
    with client_of(tmp_path / "work") as client:

        def opened(name, content):
            id = client.post(f"/upload?name={name}", content=content).json()["id"]
            return "/" + client.post("/open", json={"id": id, **CHOICES}).json()["address"]

        rows = [*ROWS[:40], *ROWS[300:320]]
        address = opened("a.csv", as_csv(rows))
        client.post(f"{address}step", json={"action": "answer", "id": 1, "answers": {"评价": ["口味:好"]}})
        client.post(f"{address}write", json={})
        book = load_workbook(next((tmp_path / "work/results").glob("*.xlsx")))
        column = [cell.value for cell in book.active[1]].index("final_评价") + 1
        for place in (0, 1, 50):
            book.active.cell(place + 2, column).value = "改过:差"
        book.save(content := io.BytesIO())
        address = opened("b.xlsx", content.getvalue())
        for place, expected in ((0, ["改过:差"]), (1, None), (50, ["改过:差"])):  # The second is in dispute.
            found = client.post(f"{address}search", json={"word": rows[place][4]}).json()["rows"]
            assert [row["answer"] for row in found if row["text"] == rows[place][4]] == [expected], place
        assert "改过:差" in client.get(f"{address}team").text


def test_a_column_of_words_from_the_texts_is_offered_as_entities():
    kinds = {offer["name"]: offer["kind"] for offer in preview(DATA / "october.csv", ReadOptions())["offers"]}
    assert (kinds["类别"], kinds["产品"]) == ("label", "entities")


@pytest.mark.parametrize(
    "name", ["../../x.csv", "C:\\a\\x.csv", "/tmp/x.csv", "..", "NUL.csv", "长" * 300 + ".csv", "\0"]
)
def test_a_name_is_never_a_path(tmp_path, name):
    with client_of(tmp_path / "work") as client:
        id = client.post("/upload", params={"name": name}, content=JANUARY).json()["id"]
        assert client.post("/look", json={"id": "../sheets/" + id}).status_code == 422
    [file] = (own for own in tmp_path.rglob("*") if own.is_file())
    assert file.parent == tmp_path / "work/sheets" / id and file.read_bytes() == JANUARY and file.name != "NUL.csv"


def test_the_guards_and_the_limit_hold(tmp_path, monkeypatch):
    monkeypatch.setattr("bfpf.annotation.project.MOST_BYTES", 100)
    with client_of(tmp_path / "work") as client:
        for headers in ({"Authorization": ""}, {"Origin": "http://example.test"}, {"Host": "example.test"}):
            for path in ("/upload?name=a.csv", "/work/any/step"):
                assert client.post(path, content=b"a", headers=headers).status_code == 403
        assert client.post("/upload/?name=a.csv", content=b"a", headers={"Authorization": ""}).status_code == 404
        for content in (JANUARY, iter([JANUARY])):
            assert "MB" in client.post("/upload?name=a.csv", content=content).json()["error"]
    assert not [own for own in tmp_path.rglob("*") if own.is_file()]
    (tmp_path / "mine.txt").touch()
    with pytest.raises(bfpf.InputError, match="holds other files"):
        Project(tmp_path)


def test_an_ambiguous_file_gets_a_guess_and_a_question(tmp_path):
    (file := tmp_path / "a.csv").write_bytes(
        as_csv([[n, row[1], row[4]] for n, row in enumerate(ROWS[:30])], list("甲乙丙"))
    )
    shown = preview(file, ReadOptions())
    assert (shown["text"], shown["is_text_sure"], shown["rows"][1][0]) == (["丙"], False, "1")
    assert [offer["name"] for offer in shown["offers"]] == ["乙"]
    book = Workbook()
    for sheet, rows in ((book.active, ROWS[:9]), (book.create_sheet("二月"), ROWS[9:18])):
        for row in (HEADER, *rows):
            sheet.append(row)
    book.save(file := tmp_path / "a.xlsx")
    assert [preview(file, ReadOptions())[key] for key in ("sheets", "sheet")] == [["Sheet", "二月"], "Sheet"]
    assert preview(file, ReadOptions(sheet="二月"))["rows"][0][4] == ROWS[9][4]
    rows = [{"标题": "差", "内容": "太慢了"}, {"标题": "只有标题的评论", "内容": ""}]
    (file := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert preview(file, ReadOptions())["text"] == ["标题", "内容"]
