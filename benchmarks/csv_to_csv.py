"""`bfpf predict` from a CSV file to a CSV file, beside `model.predict` on the same texts. Prints one JSON line.

    python benchmarks/csv_to_csv.py runs/shopping-small-0-int8 --rows 1000000

The command runs in a process of its own, so its time includes starting. OMP_NUM_THREADS sets the cores.
"""

import csv
import resource
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from common import arguments, json_lines, report

import bfpf

_IN_MEMORY = 100_000


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("model")
    parser.add_argument("--rows", type=int, default=1_000_000)
    args = parser.parse_args()
    texts = [row["text"] for row in json_lines(args.data / "shopping/dev.jsonl")]
    with tempfile.TemporaryDirectory() as folder:
        with (file := Path(folder, "in.csv")).open("w", encoding="utf-8", newline="") as lines:
            csv.writer(lines).writerow(["id", "text"])
            csv.writer(lines).writerows(enumerate(islice(cycle(texts), args.rows)))
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "bfpf", "predict", args.model, file, "--out", f"{file}.csv"], check=True)
        from_file = args.rows / (time.perf_counter() - start)
    model, start = bfpf.load(args.model), time.perf_counter()
    model.predict(list(islice(cycle(texts), _IN_MEMORY)))
    in_memory = _IN_MEMORY / (time.perf_counter() - start)
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000
    report(rows=args.rows, from_file=round(from_file), in_memory=round(in_memory), peak_mb=megabytes)


if __name__ == "__main__":
    main()
