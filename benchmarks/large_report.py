"""The time and the memory of `bfpf report` on 24 months of shop reviews, and how soon its page opens. One JSON line.

    python benchmarks/large_report.py EXPORT

The reviews are repeated to fill the sheet, each time with another ending, so that no two rows are the same.
"""

import csv
import random
import shutil
import tempfile
import time
from pathlib import Path

from common import arguments, isolated, json_lines, report

import bfpf


def ending(number: int) -> str:
    """In characters, since texts that differ only in their digits count as one."""
    return str(number).translate(str.maketrans("0123456789", "零一二三四五六七八九"))


def write_history(file: Path, texts: list[str], rows: int) -> Path:
    generator = random.Random(0)
    with file.open("w", encoding="utf-8", newline="") as lines:
        writer = csv.writer(lines)
        writer.writerow(["日期", "地区", "星级", "内容"])
        for number, text in enumerate(generator.choices(texts, k=rows)):
            day = f"{generator.choice([2025, 2026])}-{generator.randint(1, 12)}-{generator.randint(1, 28)}"
            writer.writerow([day, generator.choice("东南西北"), generator.randint(1, 5), text + ending(number)])
    return file


def seconds_to_open(page: Path) -> float:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(page.as_uri())
        return round(time.perf_counter() - start, 1)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    args = parser.parse_args()
    texts = [row["text"] for row in json_lines(args.data / "shopping/pool.jsonl")]
    with tempfile.TemporaryDirectory() as name:
        sheet, page = write_history(Path(name, "history.csv"), texts, args.rows), Path(name, "report.html")
        cost = isolated(bfpf.report, args.model, sheet, by=["日期", "地区"], rating="星级", html=page)
        report(
            rows=args.rows, **cost, page_mb=round(page.stat().st_size / 1e6, 1), seconds_to_open=seconds_to_open(page)
        )


if __name__ == "__main__":
    main()
