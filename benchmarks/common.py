"""What the benchmark scripts share."""

import argparse
import json
import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

BERT = "google-bert/bert-base-chinese"


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="see docs/benchmarks.md")
    parser.add_argument("--out", type=Path, default=Path("runs"), help="where trained models go")
    return parser


def runs_folder(args: argparse.Namespace) -> Path:
    """Each --base has its own, so that one's models are never taken for another's."""
    folder = args.out if args.base is None else args.out / f"from-{Path(args.base).name}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def json_lines(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines() if line.strip()]


def report(**row: Any) -> None:
    print(json.dumps(row, ensure_ascii=False), flush=True)


def isolated(function: Callable[..., Any], *args: Any, cold: bool = False, **options: Any) -> dict[str, float]:
    """Calls `function` in a new process, with an empty cache if `cold`, and returns its time and peak memory."""
    start = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, {"HF_ASSETS_CACHE": cache} if cold else {}),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        cost = pool.submit(_cost, function, args, options).result()
    return {"minutes": round((time.perf_counter() - start) / 60, 1), **cost}


def _cost(function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> dict[str, float]:
    function(*args, **options)
    used = resource.getrusage(resource.RUSAGE_SELF)
    return {"cpu_seconds": round(used.ru_utime + used.ru_stime), "peak_gb": round(used.ru_maxrss * 1024 / 1e9, 2)}


def in_turns(contenders: dict[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """Median seconds of each, timed in turns so that a change in the machine's speed hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: sorted(seconds)[len(seconds) // 2] for name, seconds in times.items()}
