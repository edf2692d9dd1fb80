import json
import socket
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from urllib.parse import urlsplit

import httpx2 as httpx
import pytest
import uvicorn
from fastapi.testclient import TestClient
from helpers import ENTITIES, REVIEWS, TOPICS, spans
from huggingface_hub import InferenceClient

import bfpf
from bfpf.serving import batcher, server, web

TEXTS = [row["text"] for row in REVIEWS]


def call(url, body=None, **headers):
    data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    try:
        with urllib.request.urlopen(urllib.request.Request(url, data, headers), timeout=120) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=120)


def as_scores(answer):
    return pytest.approx({own["label"]: own["score"] for own in answer}, abs=1e-5)


def test_the_hugging_face_client_gets_the_answers_of_predict(serve, classifier, tagger):
    model = bfpf.load(classifier)
    client = InferenceClient(serve(model, "secret"), api_key="secret")
    assert model.predict(TEXTS[0])["scores"] == as_scores(client.text_classification(TEXTS[0]))
    assert [own.label for own in client.text_classification(TEXTS[1], top_k=1)] == [model.predict(TEXTS[1])["label"]]
    model, text = bfpf.load(tagger), "😀" + ENTITIES[0]["text"]
    found = InferenceClient(serve(model), api_key="unused").token_classification(text, aggregation_strategy="simple")
    expected = [(own["start"], own["end"], own["label"], own["text"]) for own in model.predict(text)["entities"]]
    assert [(own.start, own.end, own.entity_group, own.word) for own in found] == expected != []


def test_lists_and_pairs(serve, base, tmp_path):
    rows = [{**row, "text_pair": row["text"][::-1]} for row in TOPICS]
    model = bfpf.load(bfpf.train_classifier(rows, tmp_path, base=base, quick=True, max_steps=1))
    url, pairs = serve(model), [(text, text[::-1]) for text in TEXTS * 5]
    for inputs in (pairs, [{"text": text, "text_pair": pair} for text, pair in pairs]):
        assert [row["scores"] for row in model.predict(pairs)] == list(map(as_scores, call(url, {"inputs": inputs})[1]))
    assert call(url, {"inputs": []}) == (200, [])
    assert call(url, {"inputs": "好"})[0] == 422 and call(f"{url}/info")[1]["pairs"]


class Held:
    """Makes a model wait before its first batch, and records the sizes of its batches."""

    def __init__(self, model):
        self.sizes, self.started, self.go, predict = [], threading.Event(), threading.Event(), model.predict

        def wait_and_predict(texts, **options):
            self.sizes.append(len(texts := list(texts)))
            self.started.set()
            self.go.wait(120)
            return predict(texts, **options)

        model.predict = wait_and_predict


def test_waiting_requests_share_a_batch_and_a_full_queue_refuses(serve, classifier, monkeypatch):
    monkeypatch.setattr(batcher, "MAX_WAITING_TEXTS", 9)
    model, alone = bfpf.load(classifier), bfpf.load(classifier)
    held, url = Held(model), serve(model)
    with ThreadPoolExecutor(10) as threads:
        asked = [threads.submit(call, url, {"inputs": TEXTS[0]})]
        assert held.started.wait(120)
        asked += [threads.submit(call, url, {"inputs": text}) for text in TEXTS[1:10]]
        while not any(future.done() for future in asked):
            time.sleep(0.01)
        held.go.set()
    answers = {text: future.result() for text, future in zip(TEXTS, asked, strict=False)}
    assert sorted(status for status, _ in answers.values()) == [200] * 9 + [429] and held.sizes == [1, 8]
    assert all(
        alone.predict(text)["scores"] == as_scores(body[0]) for text, (status, body) in answers.items() if status == 200
    )


def test_bad_requests_get_their_status_and_harm_no_other(serve, classifier):
    url = serve(bfpf.load(classifier))
    bodies = [b"{", b"\xff", b"[" * 50_000, b'{"inputs": "\\ud83d"}', {}, {"inputs": 5}, {"inputs": ["好"] * 1025}]
    bodies += [{"inputs": "好", "parameters": own} for own in ({"top_k": 0}, {"function_to_apply": "sigmoid"})]
    for body in bodies:
        status, answer = call(url, body)
        assert status == 422 and isinstance(answer["error"], str), body
    with connect(url) as client:
        client.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000001\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 413"
    with connect(url) as dropped:
        dropped.sendall(b'POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{"inp')
    assert call(url, {"inputs": ["好", " "]})[1][1] == []


def test_the_key_and_the_description(serve, classifier):
    url = serve(bfpf.load(classifier), "secret")
    for headers, status in (({}, 401), ({"Authorization": "Bearer é"}, 401), ({"Authorization": "Bearer secret"}, 200)):
        assert call(url, {"inputs": "好"}, **headers)[0] == call(f"{url}/info", **headers)[0] == status
    assert call(f"{url}/health") == (200, {"status": "ok"})
    request = call(f"{url}/openapi.json")[1]["paths"]["/"]["post"]["requestBody"]["content"]["application/json"]
    assert request["schema"]["required"] == ["inputs"] and "$defs" not in str(request)


def test_an_export_is_served_without_torch_and_sigterm_finishes_what_was_accepted(command, classifier, tmp_path):
    bfpf.export(classifier, tmp_path)
    body = json.dumps({"inputs": ["秘密" * 300] * 50}).encode()
    with command(tmp_path) as (process, url), connect(url) as client:
        client.sendall(
            b"POST / HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
        )
        assert client.recv(100).startswith(b"HTTP/1.1 100")
        process.terminate()
        client.sendall(body)
        head, _, answer = client.makefile("rb").read().partition(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200") and len(json.loads(answer)) == 50
        assert (process.wait(120), process.stderr.read()) == (0, "")


@pytest.mark.parametrize(
    ("address", "key", "no_key", "refusal"),
    [
        ("127.0.0.1", "", False, None),
        ("0.0.0.0", "", False, "Set BFPF_API_KEY, or pass --no-key"),
        ("0.0.0.0", "", True, None),
        ("0.0.0.0", "k", False, None),
        ("127.0.0.1", "密钥", False, "must be ASCII"),
    ],
)
def test_listening_elsewhere_needs_a_key(classifier, monkeypatch, caplog, address, key, no_key, refusal):
    class Elsewhere(socket.socket):
        """It is bound to the loopback address, whatever it says."""

        def getsockname(self):
            return address, 1

    listener = Elsewhere()
    listener.bind(("127.0.0.1", 0))
    monkeypatch.setattr(server, "bound", lambda host, port: listener)
    monkeypatch.setattr(uvicorn.Server, "run", lambda *args: None)
    monkeypatch.setenv("BFPF_API_KEY", key)
    with pytest.raises(bfpf.InputError, match=refusal) if refusal else nullcontext():
        bfpf.serve(classifier, no_key=no_key)
    assert ("Serving" in caplog.text) == (not refusal)


def test_only_known_host_names_are_answered(serve, classifier):
    url = serve(bfpf.load(classifier), hosts=["Proxy.test"])
    names = {"localhost:8000": 200, "[::1]:80": 200, "proxy.test": 200, "other.test": 403, "127.0.0.1.other.test": 403}
    assert {name: httpx.get(f"{url}/info", headers={"Host": name}).status_code for name in names} == names


def test_info_tells_one_model_from_another(classifier, adapters, monkeypatch):
    served = []
    monkeypatch.setattr(web, "run", lambda app, listener: served.append(TestClient(app, "http://localhost")))
    rules = [{"label": "好评", "word": "好"}]
    for model, options in ((classifier, {}), (classifier, {}), (adapters[0], {}), (classifier, {"rules": rules})):
        bfpf.serve(model, port=0, **options)
    first, again, other, ruled = (client.get("/info").json()["model"] for client in served)
    assert first == again == served[0].post("/", json={"inputs": "好"}).headers["BFPF-Model"]
    assert len({first, other, ruled}) == 3


def test_a_port_in_use_and_a_model_that_cannot_be_served(base):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(bfpf.InputError, match="Cannot listen"):
        bfpf.serve(base, port=taken.getsockname()[1])
    with pytest.raises(bfpf.InputError, match="only classifiers and taggers"):
        bfpf.serve(base, port=0)


def test_health_origins_evidence_and_rules(serve, classifier):
    model = bfpf.load(classifier, rules=[{"label": "差评", "word": "退货"}])
    url = serve(model, origins=["https://a.test"])
    assert httpx.head(f"{url}/health").status_code == 200
    for origin, status in (("https://a.test", 200), ("https://b.test", 400)):
        assert (
            httpx.options(url, headers={"Origin": origin, "Access-Control-Request-Method": "POST"}).status_code
            == status
        )
    [[first, _]] = call(url, {"inputs": "我要退货", "parameters": {"explain": True, "function_to_apply": "softmax"}})[1]
    assert (first["label"], first["rule"], first["evidence"][0]["text"]) == ("差评", "退货", "退货")


def test_a_long_text_gets_the_entities_of_predict(serve, tagger):
    model, text = bfpf.load(tagger), ("".join(row["text"] for row in ENTITIES) * 20)[:4500]
    served = [(own["start"], own["end"], own["entity_group"]) for own in call(serve(model), {"inputs": text})[1]]
    assert served == spans(model.predict(text)) != []


def test_a_long_text_holds_up_no_other_and_is_dropped_when_its_client_leaves(serve, tagger):
    model, text = bfpf.load(tagger), ENTITIES[0]["text"]
    held, read, run = threading.Event(), [], model.backend.run

    def slowly(batches):
        for batch in batches:
            if batch["input_ids"].shape[1] > 100:
                read.append(batch["input_ids"].size)
                held.wait(60)
            yield from run([batch])

    model.backend.run = slowly
    url, body = serve(model), json.dumps({"inputs": "好。" * 160_000}, ensure_ascii=False).encode()
    with connect(url) as client:
        client.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        while not read:
            time.sleep(0.01)
    assert all(call(url, {"inputs": text})[1] for _ in range(3)) and not held.is_set()
    held.set()
    assert call(url, {"inputs": text * 400})[1] and sum(read) < 100_000


def test_a_half_sent_request_is_closed(serve, classifier, monkeypatch):
    monkeypatch.setattr(web, "_IDLE_SECONDS", 0.1)
    with connect(serve(bfpf.load(classifier))) as client, suppress(ConnectionResetError):
        client.sendall(b"POST / HTTP/1.1\r\n")
        assert client.recv(1) == b""


def test_endless_headers_are_cut_off_and_many_requests_on_one_connection_are_not(serve, classifier, monkeypatch):
    monkeypatch.setattr(web, "_IDLE_SECONDS", 600)
    url = serve(bfpf.load(classifier))
    with connect(url) as client, pytest.raises(ConnectionError):
        client.sendall(b"POST / HTTP/1.1\r\nX: " + b"x" * 50_000_000)
    with connect(url) as client:
        for _ in range(40):
            client.sendall(b"HEAD /health HTTP/1.1\r\nHost: localhost\r\nX: %s\r\n\r\n" % (b"x" * 50_000))
            assert client.recv(1000).startswith(b"HTTP/1.1 200")


def test_a_client_that_offers_http_2_gets_its_answer(serve, classifier):
    body = json.dumps({"inputs": "好"}).encode()
    head = b"POST / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: h2c"
    with connect(serve(bfpf.load(classifier))) as client:
        client.sendall(b"%s\r\nContent-Length: %d\r\n\r\n%s" % (head, len(body), body))
        assert client.recv(12) == b"HTTP/1.1 200"
