"""Reading and writing large files. Prints one JSON line a measurement.

python benchmarks/files.py read                  `bfpf inspect` on 6, 100,000 and 1,000,000 rows
python benchmarks/files.py write --model EXPORT  `bfpf predict --out` on 10,000 and 100,000 rows
"""

import tempfile
from itertools import cycle, islice
from pathlib import Path

from common import arguments, cold_start, json_lines, report

from bfpf.data.writing.records import write_records


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("part", choices=["read", "write"])
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    rows = json_lines(args.data / "shopping/pool.jsonl")
    reading = [(suffix, count) for suffix in (".csv", ".jsonl") for count in (6, 100_000, 1_000_000)]
    writing = [(".csv", 10_000), (".csv", 100_000), (".xlsx", 100_000)]
    with tempfile.TemporaryDirectory() as folder:
        for suffix, count in reading if args.part == "read" else writing:
            file = Path(folder, f"{count}{suffix}")
            numbered = enumerate(islice(cycle(rows), count))
            write_records(
                file, ({"id": n, "text": f"{row['text'][:20]}{n}", "label": row["label"]} for n, row in numbered)
            )
            out = file.with_stem(f"{count}-out")
            command = (
                ("inspect", file) if args.part == "read" else ("predict", args.model.resolve(), file, "--out", out)
            )
            report(command=command[0], format=suffix, rows=count, **cold_start("bfpf", *command))


if __name__ == "__main__":
    main()
