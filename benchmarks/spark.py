"""The Spark example in local mode, on 1 and 2 workers, checked against `predict`. Needs pyspark and Java.

python benchmarks/spark.py runs/shopping-taught-0-pruned-int8
"""

import os
import runpy
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas
from common import arguments, json_lines, report
from pyspark.sql import SparkSession

import bfpf

EXAMPLE = Path(__file__).parents[1] / "examples/spark/score_table.py"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("export")
    args = parser.parse_args()
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    texts = [row["text"] for row in json_lines(args.data / "shopping/pool.jsonl")] + [None]
    expected = pandas.DataFrame(bfpf.load(args.export).predict(texts))
    with_predictions = runpy.run_path(str(EXAMPLE))["with_predictions"]
    with tempfile.TemporaryDirectory() as folder:
        pandas.DataFrame({"id": range(len(texts)), "text": texts}).to_parquet(f"{folder}/table")
        for workers in (1, 2):
            spark = SparkSession.builder.master(f"local[{workers}]").config("spark.ui.enabled", "false").getOrCreate()
            scored = with_predictions(spark.read.parquet(f"{folder}/table").repartition(4), args.export)
            for _ in range(2):  # The first pass starts the workers.
                start = time.perf_counter()
                scored.write.parquet(f"{folder}/out", mode="overwrite")
                seconds = time.perf_counter() - start
            spark.stop()
            found = pandas.read_parquet(f"{folder}/out").sort_values("id", ignore_index=True)
            report(
                workers=workers,
                rows_per_second=round(len(texts) / seconds),
                same_labels=float((found["predicted_label"].fillna("") == expected["label"].fillna("")).mean()),
                largest_score_change=float(np.nanmax(np.abs(found["predicted_score"] - expected["score"]))),
            )


if __name__ == "__main__":
    main()
