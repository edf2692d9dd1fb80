"""The time and the memory of `bfpf report` on two months of shop reviews. Prints one JSON line a size.

    python benchmarks/large_report.py EXPORT

The reviews are repeated to fill the sheets, each time with another ending, so that no two rows are the same.
"""

import csv
import random
import tempfile
from pathlib import Path

from common import arguments, isolated, json_lines, report

import bfpf


def ending(month: int, number: int) -> str:
    """In characters, since texts that differ only in their digits count as one."""
    return f"{month}{number}".translate(str.maketrans("0123456789", "零一二三四五六七八九"))


def write_month(file: Path, texts: list[str], rows: int, month: int) -> Path:
    generator = random.Random(month)
    with file.open("w", encoding="utf-8", newline="") as lines:
        csv.writer(lines).writerows(
            [["日期", "地区", "内容"]]
            + [
                [f"2026-{month}-{generator.randint(1, 30)}", generator.choice("东南西北"), text + ending(month, number)]
                for number, text in enumerate(generator.choices(texts, k=rows))
            ]
        )
    return file


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("model", type=Path)
    args = parser.parse_args()
    texts = [row["text"] for row in json_lines(args.data / "shopping/pool.jsonl")]
    for rows in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as name:
            old, new = (write_month(Path(name, f"{month}.csv"), texts, rows, month) for month in (10, 11))
            options = {"by": ["日期", "地区"], "since": old, "html": Path(name, "report.html")}
            report(rows=rows, **isolated(bfpf.report, args.model, new, **options))


if __name__ == "__main__":
    main()
