"""The page, in a real browser at a phone's width, by keyboard alone."""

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
        text = text[: own["end"]] + own["label"] + text[own["end"] :]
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
    ask(page, f'"好\n{"山" * 200}"')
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
