"""The page, in a real browser at a phone's width, by keyboard alone."""

import csv

import pytest
from helpers import ENTITIES, TOPICS
from playwright.sync_api import expect

import bfpf

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(params=["en", "zh"])
def says(request, page):
    """Chooses between the English words and the Chinese, as the page must."""
    page.add_init_script(f"Object.defineProperty(navigator, 'language', {{value: '{request.param}'}})")
    return lambda english, chinese: english if request.param == "en" else chinese


def ask(page, text):
    page.fill("#texts", text)
    page.press("#texts", "Control+Enter")


def test_entities_are_highlighted_in_the_right_place_after_an_emoji(page, serve, tagger):
    model, text = bfpf.load(tagger), f"😀{ENTITIES[0]['text']}{MARKUP}"
    page.goto(serve(model))
    expect(page.locator("#about")).to_contain_text("Entity types")
    page.keyboard.insert_text(f"{text}\n\n{ENTITIES[1]['text']}")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#results li")).to_have_count(2)
    entities = model.predict(text)["entities"]
    for own in reversed(entities):
        text = text[: own["end"]] + f"{own['label']} {own['score']:.1%}" + text[own["end"] :]
    assert page.locator("#results li").first.text_content() == text
    assert page.locator("#results li").first.locator("mark").count() == len(entities) > 0


def test_the_key_pairs_several_labels_and_errors(page, serve, base, tmp_path):
    labels = [[MARKUP], ["乙" * 80], [MARKUP, "乙" * 80], []]
    rows = [{"text": "好", "text_pair": "山水北京"[n], "labels": own} for n, own in enumerate(labels)]
    model = bfpf.load(bfpf.train_classifier(rows, tmp_path, base=base, quick=True, max_steps=1))
    page.goto(serve(model, "secret"))
    expect(page.get_by_role("alert")).to_have_text("Enter the right API key.")
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.insert_text("secret")
    page.keyboard.press("Tab")
    page.keyboard.insert_text("好")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_have_text("Line 1 needs both texts.")
    page.keyboard.press("Tab")
    page.keyboard.insert_text("北")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".score")).to_have_count(2)
    result = model.predict(("好", "北"))
    assert page.locator(".chosen span:first-child").all_text_contents() == result["labels"]
    assert page.locator(".score", has_text=MARKUP).text_content() == f"{MARKUP}{result['scores'][MARKUP]:.1%}"
    page.get_by_role("button", name="中文").click()
    expect(page.locator("#run")).to_contain_text("预测")
    for text, message in [("好\t山\t水", "第 1 行的制表符"), ("好\t山", "第 1 行的制表符")]:
        ask(page, text)
        expect(page.get_by_role("alert")).to_contain_text(message)
    page.fill("#pairs", "")
    ask(page, "好\t山")
    expect(page.locator("#results li > p").nth(1)).to_have_text("山")


def test_many_lines_are_sent_once_in_parts_and_the_text_survives_a_reload(page, serve, classifier, says):
    page.goto(serve(bfpf.load(classifier)))
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    page.fill("#texts", text := "\n".join(f"好{number}" for number in range(1500)))
    busy = page.evaluate(
        "() => { for (let n = 0; n < 5; n++) byId('form').requestSubmit(); return byId('status').textContent; }"
    )
    assert busy.startswith(says("Predicting", "正在预测"))
    expect(page.get_by_role("status")).to_have_text(says("Results: 1500.", "共 1500 条结果。"))
    assert sum(len(post.post_data_json["inputs"]) for post in posts) == 1500
    assert page.locator("#results li").last.get_attribute("value") == "1500"
    page.click("#language")
    page.reload()
    expect(page.locator("#texts")).to_have_value(text)
    expect(page.locator("#run")).to_contain_text(says("预测", "Predict"))


def test_it_says_what_it_left_out_and_follows_a_new_model(page, serve, base, tagger, tmp_path, says):
    rows = [{"text": row["text"], "label": str(number)} for number, row in enumerate(TOPICS)]
    model = bfpf.load(bfpf.train_classifier(rows, tmp_path, base=base, quick=True, max_steps=1))
    page.goto(address := serve(model, "secret"))
    page.fill("#key", "wrong")
    ask(page, "山" * 600)
    expect(page.get_by_role("alert")).to_have_text(says("That API key is wrong.", "API 密钥不正确。"))
    page.fill("#key", "secret")
    page.click("#run")
    expect(page.locator("#results li")).to_have_count(1)
    expect(page.get_by_role("status")).to_contain_text(says("cut: 1", "1 条被截断"))
    expect(page.locator("#results")).to_contain_text(says("4 more labels", "另有 4 个"))
    other = serve(bfpf.load(tagger))
    page.route("**/*", lambda route: route.fulfill(response=route.fetch(url=route.request.url.replace(address, other))))
    ask(page, "。")
    expect(page.locator("#results")).to_contain_text(says("No entities", "没有找到实体"))


def test_evidence_is_highlighted_and_an_empty_bar_looks_empty_in_the_dark(page, serve, classifier):
    model, text = bfpf.load(classifier), "😀用了两天就坏了，客服也不理人。"
    page.emulate_media(color_scheme="dark")
    page.goto(serve(model))
    page.check("#explain")
    ask(page, text)
    expect(page.locator(".score")).to_have_count(2)
    evidence = model.predict(text, explain=True)["evidence"]
    assert sorted(page.locator("mark").all_text_contents()) == sorted(own["text"] for own in evidence) != []
    track = page.locator(".bar").last.evaluate("""bar => {
        const pixel = document.createElement("canvas").getContext("2d");
        for (pixel.fillStyle of ["black", getComputedStyle(bar).backgroundColor]) pixel.fillRect(0, 0, 1, 1);
        return [...pixel.getImageData(0, 0, 1, 1).data.slice(0, 3)];
    }""")
    assert max(track) < 90


def paste(page, plain, html=""):
    page.fill("#texts", plain)
    page.evaluate(
        """([plain, html]) => {
            const clipboardData = new DataTransfer();
            clipboardData.setData("text/plain", plain);
            clipboardData.setData("text/html", html);
            byId("texts").dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
        }""",
        [plain, html],
    )
    page.press("#texts", "Control+Enter")


def test_lines_are_joined_only_where_the_clipboard_shows_one_cell(page, serve, classifier):
    page.goto(serve(bfpf.load(classifier)))
    lines = ['"很好', "物流快", "坏了", "不错", '屏幕有12"', "还行"]
    for html in ("", f"<table>{''.join(f'<tr><td>{line}</td></tr>' for line in lines)}</table>"):
        paste(page, "\n".join(lines), html)
        expect(page.locator("#results .text")).to_have_text(lines)
    paste(page, '"很好\n说""快"""\n还行', '<table><tr><td>很好<br>说"快"</td></tr><tr><td>还行</td></tr></table>')
    expect(page.locator("#results .text")).to_have_text(['很好\n说"快"', "还行"])


def test_results_come_in_parts_and_stay_through_a_wait_a_stop_and_another_model(page, serve, classifier):
    page.goto(serve(bfpf.load(classifier)))
    replies = []

    def answer(route):
        reply = replies.pop(0) if route.request.method == "POST" and replies else None
        route.fulfill(**reply) if reply else route.continue_()

    page.route("**/*", answer)
    text = "\n".join(["好" * 1500] * 6)
    replies += [None, {"status": 429, "headers": {"Retry-After": "0.1"}, "json": {}}]
    ask(page, text)
    expect(page.get_by_role("status")).to_contain_text("Results: 6.")
    replies += [None, {"status": 429, "headers": {"Retry-After": "3600"}, "json": {}}]
    ask(page, text)
    expect(page.get_by_role("status")).to_have_text("Predicting: 2 of 6 The server is busy, so this is waiting.")
    page.click("#stop")
    expect(page.get_by_role("status")).to_contain_text("Texts not predicted: 4.")
    assert (page.locator("#results li").count(), page.get_by_role("alert").text_content()) == (2, "")
    replies += [None, {"headers": {"BFPF-Model": "second"}, "json": [[], []]}]
    ask(page, text)
    expect(page.get_by_role("alert")).to_contain_text("model has changed")
    assert page.locator("#results li").count() == 2


def test_each_of_several_labels_has_its_own_rule(page, serve, base, tmp_path):
    rows = [{"text": "山水北京"[n], "labels": ["甲", "乙"][: n % 3]} for n in range(4)]
    folder = bfpf.train_classifier(rows, tmp_path, base=base, quick=True, max_steps=1)
    page.goto(serve(bfpf.load(folder, rules=[{"label": "乙", "word": "退货"}, {"label": "甲", "word": "太贵"}])))
    page.check("#explain")
    ask(page, "太贵了，退货")
    expect(page.locator("#results .note")).to_have_count(4)
    assert set(page.locator("#results .note").all_text_contents()) == {
        *("The rule “退货” decided on “乙”.", "Evidence for “乙”: 退货"),
        *("The rule “太贵” decided on “甲”.", "Evidence for “甲”: 太贵"),
    }


@pytest.mark.parametrize("kind", ["classifier", "tagger"])
def test_results_outlive_a_failure_and_are_downloaded_as_predict_writes_them(page, serve, request, tmp_path, kind):
    model, texts = bfpf.load(request.getfixturevalue(kind)), [ENTITIES[0]["text"], '=1+1,"好"', "物流很快"]
    page.goto(serve(model))
    ask(page, "\n".join(texts))
    expect(page.locator("#results li")).to_have_count(3)
    page.route("**/", lambda route: route.fulfill(status=500))
    ask(page, "另一条")
    expect(page.get_by_role("alert")).to_contain_text("500")
    expect(page.locator("#results li")).to_have_count(3)
    with page.expect_download() as download:
        page.press("#download", "Enter")
    files = download.value.path(), bfpf.predict(model, texts, tmp_path / "a.csv")
    downloaded, written = (list(csv.reader(file.read_text(encoding="utf-8").splitlines())) for file in files)
    assert downloaded[1:] == written[1:] and downloaded[0][1:] == written[0][1:] and downloaded[2][0][0] == "'"
