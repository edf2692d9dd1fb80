import json
import math
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from helpers import ENTITIES, REVIEWS, python, spans
from huggingface_hub import constants
from llm_server import Llm

import bfpf
from bfpf.targets.labels import OneLabel
from bfpf.teaching.llm import client, replies

KEY = "sk-never-shown"
TEXTS = [f"第{number}件很{'好差'[number % 2]}" for number in range(20)]


def last_text(request):
    return request["messages"][-1]["content"]


def by_keyword(request):
    return "好评" if "好" in last_text(request) else "差评"


@pytest.fixture
def llm(monkeypatch, tmp_path):
    monkeypatch.setenv("BFPF_LLM_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))
    with Llm() as server:
        server.answer = by_keyword
        yield server
        server.shutdown()


@pytest.fixture
def ask(llm, tmp_path):
    def run(texts=TEXTS, **options):
        names = {} if "types" in options else {"labels": "好评,差评"}
        report = bfpf.label(texts, tmp_path / "out.jsonl", **{"model": "m", "base_url": llm.url, **names, **options})
        return [json.loads(line) for line in (tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines()], report

    return run


def test_the_command_labels_in_order_and_its_file_teaches(run, llm, base, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join([*TEXTS, "", TEXTS[0]]), encoding="utf-8")
    out = tmp_path / "out.jsonl"
    code, [report], messages = run(
        "label", tmp_path / "a.txt", "--labels", "好评，差评", "--model", "m", "--base-url", llm.url, "--out", out
    )
    assert (code, report["requests"], report["prompt_tokens"], report["unusable"]) == (0, 20, 200, 0)
    assert [row.get("label") for row in bfpf.inspect(out)] == ["好评", "差评"] * 10 + ["好评"]
    assert llm.url in messages and llm.keys == {f"Bearer {KEY}"} and KEY not in messages
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]
    assert bfpf.load(bfpf.train_classifier(None, tmp_path / "m", base=base, teacher=out, max_steps=1)).labels == [
        "好评",
        "差评",
    ]


def test_only_a_new_question_is_paid_for(ask, llm):
    changes = [{}, {}, {"texts": [*TEXTS, "新的"]}, {"model": "other"}, {"labels": "好评,差评,中评"}]
    assert [ask(**change)[1]["requests"] for change in changes] == [20, 0, 1, 20, 20]
    assert len(llm.requests) == 61


def test_a_stopped_run_keeps_its_answers_and_writes_no_file(ask, llm, tmp_path):
    llm.answer = lambda request: (401, {}) if len(llm.requests) > 12 else by_keyword(request)
    with pytest.raises(bfpf.InputError, match="refused the key") as error:
        ask(concurrency=1)
    assert KEY not in str(error.value) and not (tmp_path / "out.jsonl").exists()
    llm.answer = by_keyword
    assert ask()[1]["requests"] == 8


def test_requests_overlap(ask, llm):
    together = threading.Barrier(4, timeout=60)
    llm.answer = lambda request: "好评" if len(llm.requests) == 1 or together.wait() >= 0 else ""
    assert ask(TEXTS[:9], concurrency=4)[1]["labelled"] == 9


def test_a_rate_limit_is_waited_out(ask, llm, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    llm.answer = lambda request: (429, {"Retry-After": "7"}) if len(llm.requests) <= 3 else "好评"
    assert ask(TEXTS[:1])[0] == [{"text": TEXTS[0], "label": "好评"}] and waits == [7, 7, 7]


def test_a_server_without_logprobs_and_a_refused_text(ask, llm, caplog):
    llm.answer = lambda request: (400, {}) if "logprobs" in request or "第3件" in last_text(request) else "好评"
    rows, report = ask()
    assert (report["labelled"], report["unusable"], rows[3]) == (19, 1, {"text": TEXTS[3]})
    assert sum("logprobs" in request for request in llm.requests) == 1 and KEY not in caplog.text


def test_a_server_that_refuses_everything_is_an_error(ask, llm):
    llm.answer = lambda request: (400, {})
    for texts in (TEXTS, TEXTS[:2]):
        with pytest.raises(bfpf.InputError, match="Check --"):
            ask(texts)


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        *(
            (reply, "好评")
            for reply in ("好评", " “好评”。", "**好评**", "标签：好评", '```json\n{"label": "好评"}\n```', '["好评"]')
        ),
        ("<think>差评？不对。</think>\n好评", "好评"),
        ("差评？不对。</think>好评", "好评"),
        *((reply, None) for reply in ("", "不是好评", "好评或差评", "<think>好评", "中评", "[" * 9000)),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_replies(reply, label):
    read = replies.read_answers({"text": reply, "tokens": []}, [OneLabel(labels=("好评", "差评"))], "")
    assert read == (label and ([(label,)], 0))


def position(*tokens):
    spelled = [{"token": "?", "bytes": list(text), "logprob": math.log(probability)} for text, probability in tokens]
    return {**spelled[0], "top_logprobs": spelled}


def test_scores_follow_labels_that_share_their_first_token(ask, llm):
    first = position(("体".encode(), 0.8), ("财".encode()[:2], 0.1), (b"I", 0.1))
    second = position(("育".encode(), 0.75), ("检".encode(), 0.25))
    llm.answer = lambda request: {"message": {"content": "体育"}, "logprobs": {"content": [first, second]}}
    [row], _ = ask(TEXTS[:1], labels="体育,体检,财经")
    assert row["scores"] == pytest.approx({"体育": 0.6 / 0.9, "体检": 0.2 / 0.9, "财经": 0.1 / 0.9})


def test_descriptions_and_examples_come_before_the_text(ask, llm, tmp_path):
    (tmp_path / "meanings").write_text("好评：满意，愿意再买\n", encoding="utf-8")
    ask([{"text": "还行", "label": "秘密"}], descriptions=tmp_path / "meanings", examples=REVIEWS[:2])
    system, *turns = (message["content"] for message in llm.requests[0]["messages"])
    assert "好评: 满意，愿意再买" in system and "秘密" not in str(llm.requests)
    assert turns == [*REVIEWS[0].values(), *REVIEWS[1].values(), "还行"]


def test_entities_are_found_in_the_text_itself(ask, llm):
    answers = {"😀张伟见张伟": '{"人名": ["张伟", "李四"], "颜色": ["见"]}', "没有": "{}", "不懂": "抱歉"}
    llm.answer = lambda request: answers[last_text(request)]
    rows, report = ask(list(answers), types="人名,地名,机构", examples=ENTITIES[:1])
    assert (spans(rows[0]), rows[1]["entities"], rows[2]) == ([(1, 3, "人名"), (4, 6, "人名")], [], {"text": "不懂"})
    assert (report["unusable"], report["dropped_entities"]) == (1, 2)


def test_several_labels(ask, llm):
    answers = {"甲": '["油耗", "价格"]', "乙": "[]", "丙": "价格、外观"}
    llm.answer = lambda request: answers[last_text(request)]
    rows, _ = ask(list(answers), labels="价格,油耗", multi_label=True)
    assert [row.get("labels") for row in rows] == [["价格", "油耗"], [], None]


@pytest.mark.parametrize(
    "options",
    [{"labels": "好评"}, {"labels": None}, {"concurrency": 0}, {"examples": ENTITIES}, {"texts": Path("absent")}],
)
def test_bad_input_sends_nothing(ask, llm, options):
    with pytest.raises(bfpf.InputError):
        ask(**options)
    assert llm.requests == []


@pytest.fixture
def no_waits(monkeypatch):
    monkeypatch.setattr(client, "_RETRIES", 0)
    monkeypatch.setattr(client, "_USUAL_WAIT", 0.001)


@pytest.mark.parametrize("reply", ["-1", "-1.", "**-1**", "标签：-1", '{"label": -1}', "- -1", "−1"])
def test_a_minus_sign_is_part_of_a_label(ask, llm, reply):
    llm.answer = lambda request: reply
    assert ask(TEXTS[:1], labels="-1,0,1")[0][0]["label"] == "-1"


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ((400, {}, {"code": "data_inspection_failed"}), "status 400 data_inspection_failed"),
        *(((status, {}), f"status {status}") for status in (403, 451, 500)),
        ("", "an empty reply"),
        *(
            ({"message": {"content": "好评"}, "finish_reason": reason}, f"a finish_reason of {reason}")
            for reason in ("length", "insufficient_system_resource")
        ),
    ],
)
def test_texts_that_fail_are_counted_and_asked_again(ask, llm, no_waits, failure, cause):
    bad = TEXTS[:5] + TEXTS[10:14]
    llm.answer = lambda request: failure if last_text(request) in bad else by_keyword(request)
    for _ in range(2):
        rows, report = ask([*TEXTS, TEXTS[0]], concurrency=1)
        assert [row["text"] for row in rows if "label" not in row] == [*bad, TEXTS[0]]
        assert report["causes"] == {cause: 10}
    llm.answer = by_keyword
    assert ask()[1]["requests"] == 9


@pytest.mark.parametrize("failure", [(403, {}), (500, {}), (400, {}, {"code": "data_inspection_failed"}), ""])
def test_a_server_that_fails_every_text_stops_the_run_early(ask, llm, no_waits, failure):
    llm.answer = lambda request: failure
    with pytest.raises(bfpf.InputError):
        ask([f"第{number}件" for number in range(500)], concurrency=1)
    assert len(llm.requests) < 60


def test_a_model_that_forbids_logprobs_and_max_tokens(ask, llm):
    llm.answer = lambda sent: (403, {}) if "logprobs" in sent else (400, {}) if "max_tokens" in sent else "好评"
    assert ask()[1]["labelled"] == 20 and llm.requests[-1]["max_completion_tokens"] == 4096


def test_further_fields_are_sent_and_make_a_new_question(ask, llm):
    ask(TEXTS[:1])
    assert ask(TEXTS[:1], extra_body='{"enable_thinking": false, "max_tokens": 9}')[1]["requests"] == 1
    assert [(sent.get("enable_thinking"), sent["max_tokens"]) for sent in llm.requests] == [(None, 4096), (False, 9)]
    with pytest.raises(bfpf.InputError, match="JSON object"):
        ask(extra_body="enable_thinking: false")


def test_a_timeout_loses_one_text(ask, llm, no_waits, monkeypatch):
    monkeypatch.setattr(client, "_TIMEOUT_SECONDS", 2)
    done = threading.Event()
    llm.answer = lambda request: "好评" if last_text(request) != TEXTS[1] or done.wait(30) else ""
    assert ask(TEXTS[:3])[1]["causes"] == {"a timeout": 1}
    done.set()


def test_a_used_up_quota_is_waited_for_within_a_limit(ask, llm, no_waits):
    throttled = (429, {}, {"code": "insufficient_quota"})
    llm.answer = lambda request: throttled if len(llm.requests) < 4 else "好评"
    assert ask(TEXTS[:1])[1]["labelled"] == 1
    llm.answer = lambda request: throttled
    with pytest.raises(bfpf.InputError, match="credit and quota"):
        ask()


@pytest.mark.parametrize(
    "failure",
    [(400, {}, {"code": "Arrearage"}), (429, {}, {"code": "1113"}), (402, {})]
    + [(429, {}, {"type": "exceeded_current_quota_error"})],
)
def test_no_credit_stops_the_run_and_says_so(ask, llm, no_waits, failure):
    llm.answer = lambda request: failure
    with pytest.raises(bfpf.InputError, match="no credit left"):
        ask()
    assert len(llm.requests) == 1


@pytest.mark.parametrize(
    "token",
    [
        {"token": "好评", "logprob": None},
        {"token": "好评", "logprob": "-0.1"},
        {"token": "好评", "logprob": -0.7, "top_logprobs": [{"token": "\ufffd", "logprob": -0.7}]},
    ],
)
def test_broken_logprobs_give_the_label_without_scores(ask, llm, token):
    llm.answer = lambda request: {"message": {"content": "好评"}, "logprobs": {"content": [token]}}
    llm.usage = {"prompt_tokens": "10", "completion_tokens": None}
    for tokens in (10, 0):
        rows, report = ask(TEXTS[:1])
        assert (rows, report["prompt_tokens"]) == ([{"text": TEXTS[0], "label": "好评"}], tokens)


def test_a_damaged_or_full_store_is_named(ask, tmp_path, monkeypatch):
    ask()
    connect = sqlite3.connect

    def full(*args, **options):
        database = connect(*args, **options)
        database.execute("PRAGMA max_page_count = 1")
        return database

    with monkeypatch.context() as patch, pytest.raises(bfpf.InputError, match="replies.db: cannot be written"):
        patch.setattr(sqlite3, "connect", full)
        ask([f"{number}好" for number in range(300)])
    [file] = tmp_path.rglob("replies.db")
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(bfpf.InputError, match="replies.db: damaged"):
        ask()


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_does_not_wait_for_a_server_that_hangs(llm, tmp_path):
    asked, done = threading.Event(), threading.Event()
    llm.answer = lambda request: asked.set() or done.wait(280) and "好评"
    (tmp_path / "a.txt").write_text("好", encoding="utf-8")
    words = ["label", "a.txt", "--labels", "好评,差评", "--model", "m", "--base-url", llm.url, "--out", "out.jsonl"]
    code = "import signal, bfpf.cli; signal.signal(signal.SIGINT, signal.default_int_handler); bfpf.cli.main()"
    environment = {**os.environ, "HF_ASSETS_CACHE": str(tmp_path / "cache")}
    with subprocess.Popen([sys.executable, "-c", code, *words], cwd=tmp_path, env=environment) as process:
        assert asked.wait(120)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(60) == 130
        finally:
            done.set()


@pytest.mark.long
def test_replies_that_a_release_stored_are_not_paid_for_again(released_code, llm, ask, tmp_path):
    code = (
        "import sys, bfpf; bfpf.label(sys.argv[2:], 'old.jsonl', model='m', base_url=sys.argv[1], labels='好评,差评')"
    )
    environment = {"PYTHONPATH": str(released_code("e6bc023")), "HF_ASSETS_CACHE": constants.HF_ASSETS_CACHE}
    python(code, llm.url, *TEXTS, cwd=tmp_path, **environment)
    paid, (rows, _) = len(llm.requests), ask()
    assert len(llm.requests) == paid >= len(TEXTS) and [row["label"] for row in rows] == ["好评", "差评"] * 10


@pytest.mark.parametrize("set_for", [None, "http://127.0.0.1:1/v1", "this server"])
def test_openais_key_goes_only_to_the_server_that_it_was_set_for(ask, llm, monkeypatch, set_for):
    monkeypatch.delenv("BFPF_LLM_API_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    for name, value in {"API_KEY": "sk-openai", "ORG_ID": "org-openai", "CUSTOM_HEADERS": "X-Key: x-openai"}.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    if set_for:
        monkeypatch.setenv("OPENAI_BASE_URL", set_for.replace("this server", llm.url))
    ask(TEXTS[:1])
    sent = {value for value in ("Bearer sk-openai", "org-openai", "x-openai") if value in llm.headers.values()}
    assert len(sent) == (3 if set_for == "this server" else 0)


@pytest.mark.parametrize(
    "reply",
    [
        "<|begin_of_box|>好评<|end_of_box|>",
        "<think>差评？</think>\n<answer>\n好评\n</answer>",
        "[THINK]差评？[/THINK]好评",
        "所以答案是<|begin_of_box|>好评<|end_of_box|>。",
        "\\boxed{\\text{好评}}",
        {"message": {"content": [{"type": "thinking", "thinking": []}, {"type": "text", "text": "好评"}]}},
    ],
)
def test_an_answer_is_found_inside_its_marks(ask, llm, reply):
    llm.answer = lambda request: reply
    assert ask(TEXTS[:1])[0][0]["label"] == "好评"


def test_twenty_unclear_replies_stop_the_run_and_one_is_shown(ask, llm):
    llm.answer = lambda request: "<answer>好评</answer>或<answer>差评</answer>"
    with pytest.raises(bfpf.InputError, match="20 replies in a row .*或<answer>差评"):
        ask([f"第{number}件" for number in range(200)], concurrency=4)
    assert 20 <= len(llm.requests) <= 24


def test_a_server_that_wants_no_thinking_gets_its_remedy(ask, llm):
    reason = "parameter.enable_thinking must be set to false for non-streaming calls"
    llm.answer = lambda request: (400, {}, {"message": reason})
    with pytest.raises(bfpf.InputError, match=f"{reason}.* Add --extra-body enable_thinking=false"):
        ask()
    assert len(llm.requests) == 1


def test_one_limit_is_sent_and_an_aborted_reply_is_asked_again(ask, llm):
    llm.answer = lambda request: {"message": {"content": "好评"}, "finish_reason": "abort"}
    assert ask(TEXTS[:1], extra_body={"max_completion_tokens": 9})[1]["labelled"] == 0
    llm.answer = by_keyword
    assert ask(TEXTS[:1], extra_body={"max_completion_tokens": 9})[1]["labelled"] == 1
    assert [[name for name in request if "max_" in name] for request in llm.requests] == [["max_completion_tokens"]] * 2


def test_a_cut_text_is_marked_and_a_cut_question_is_not_stored(ask, llm):
    texts = ["很好", "好" * 5000]
    llm.usage = {"prompt_tokens": 2048}
    rows, report = ask(texts)
    assert ("label" in rows[1], report["causes"]) == (False, {"a question that the server cut to fit its context": 1})
    llm.usage = {"prompt_tokens": 2700}
    rows, report = ask(texts)
    assert rows == [{"text": "很好", "label": "好评"}, {"text": texts[1], "label": "好评", "cut": True}]
    assert (report["cut"], report["requests"]) == (1, 1)


def test_all_the_targets_are_asked_in_one_request_and_the_file_teaches(llm, base, tmp_path):
    targets = ["情感", "大类,小类:levels", "产品:entities"]
    examples = [
        {"text": "手机很好", "情感": "好评", "大类": "质量", "小类": "耐用", "产品": "手机"},
        {"text": "电话太慢", "情感": "差评", "大类": "物流", "小类": "太慢", "产品": "电话"},
    ]
    reply = {"大类": "质量", "小类": "耐用", "产品": ["件", "没有的词"]}
    llm.answer = lambda request: json.dumps({"情感": by_keyword(request), **reply}, ensure_ascii=False)
    options = {"model": "m", "base_url": llm.url, "targets": targets, "examples": examples}
    assert bfpf.label(TEXTS, file := tmp_path / "out.jsonl", **options)["requests"] == len(TEXTS)
    first = bfpf.inspect(file, targets=targets)[0]
    assert (first["情感"], first["小类"], [entity["text"] for entity in first["产品"]]) == ("好评", "耐用", ["件"])
    model = bfpf.train_model(examples, tmp_path / "model", targets=targets, teacher=file, base=base, max_steps=2)
    assert list(bfpf.load(model).predict("好")["targets"]) == ["情感", "大类", "小类", "产品"]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_nothing_for_this_machine_goes_to_a_proxy(ask, llm, monkeypatch, host):
    with Llm() as proxy:
        proxy.answer = by_keyword
        for name in ("HTTP_PROXY", "ALL_PROXY", "NO_PROXY"):
            for spelling in (name, name.lower()):
                monkeypatch.setenv(spelling, "" if name == "NO_PROXY" else proxy.url.removesuffix("/v1"))
        ask(TEXTS[:2], base_url=llm.url.replace("127.0.0.1", host))
        proxy.shutdown()
    assert (len(llm.requests), proxy.requests) == (2, [])


def test_a_reply_is_kept_when_the_server_counts_only_what_it_had_not_cached(ask, llm):
    llm.usage = {"prompt_tokens": 300}
    assert ask(["好" * 3000])[0][0]["label"] == "好评"


def test_deepseeks_content_filter_skips_its_texts(ask, llm):
    refusal = 400, {}, {"message": "Content Exists Risk", "code": "invalid_request_error"}
    llm.answer = lambda request: refusal if "差" in last_text(request) else "好评"
    texts = sorted(TEXTS, key=lambda text: "好" in text)
    assert ask(texts, concurrency=1)[1]["labelled"] == 10 and len(llm.requests) == 20
