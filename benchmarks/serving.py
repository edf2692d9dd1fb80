"""`bfpf serve` beside a plain FastAPI route around the stock pipeline, with 16 clients on the same machine.

    python benchmarks/serving.py tnews runs/tnews-small-0 runs/tnews-small-0-int8

The plain route serves the first model. Each client sends one text at a time. With --soak, the last model gets that
many requests, and the server's memory is read after a tenth of them and after all.
"""

import asyncio
import itertools
import json
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from classification import TASKS, load_task
from common import arguments, report

CLIENTS = 16
PLAIN = """
import sys, fastapi, transformers, uvicorn
classify, app = transformers.pipeline("text-classification", sys.argv[1], trust_remote_code=True), fastapi.FastAPI()
@app.post("/")
def predict(body: dict):
    return classify(body["inputs"], top_k=None)
uvicorn.run(app, port=int(sys.argv[3]), log_level="warning")
"""


@contextmanager
def server(*command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, *map(str, command), "--port", str(port)]) as process:
        try:
            while process.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
                time.sleep(0.2)
            yield process.pid, port
        finally:
            process.terminate()


async def load(port: int, texts: list[str], count: int) -> dict[str, float]:
    bodies = itertools.islice(itertools.cycle([json.dumps({"inputs": text}).encode() for text in texts]), count)
    latencies = []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for body in bodies:
            start = time.perf_counter()
            writer.write(
                b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
                % (len(body), body)
            )
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            latencies.append(time.perf_counter() - start)
        writer.close()

    start = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    median, p99 = (1000 * np.percentile(latencies, [50, 99])).round(1)
    return {"requests_per_second": round(count / (time.perf_counter() - start), 1), "median_ms": median, "p99_ms": p99}


def megabytes(pid: int) -> int:
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1000


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument(
        "--requests", type=int, default=1000, help="for the plain route; the others get ten times as many"
    )
    parser.add_argument("--soak", type=int)
    args = parser.parse_args()
    texts = [row["text"] for row in load_task(args.data, args.task, 0, dev=True)[2]]
    commands = {model.name: ("-m", "bfpf", "serve", model) for model in args.models}
    if args.soak:
        with server(*commands[args.models[-1].name]) as (pid, port):
            for count in (args.soak // 10, args.soak - args.soak // 10):
                report(requests=count, **asyncio.run(load(port, texts, count)), megabytes=megabytes(pid))
        return
    for name, command in {"plain route": ("-c", PLAIN, args.models[0]), **commands}.items():
        with server(*command) as (_, port):
            asyncio.run(load(port, texts, 3 * CLIENTS))
            report(server=name, **asyncio.run(load(port, texts, args.requests * (10 if name in commands else 1))))


if __name__ == "__main__":
    main()
