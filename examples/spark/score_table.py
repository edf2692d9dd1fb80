"""Adds a model's predictions to a Parquet table, on Spark. Needs `pip install pyspark`, and Java.

python examples/spark/score_table.py EXPORT TABLE OUT [MASTER]

The table has a `text` column. The export is broadcast, so workers need bfpf and onnxruntime, but not its folder.
"""

import sys
from collections.abc import Iterator

import pandas
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import DoubleType, StringType, StructField, StructType

import bfpf


def with_predictions(table: DataFrame, export: str) -> DataFrame:
    """It adds the columns that `bfpf predict --out` does."""
    loaded = bfpf.load(export)
    # A worker unpickles a broadcast value once, and keeps it for all of its tasks.
    model = table.sparkSession.sparkContext.broadcast(loaded)

    def predict(batches: Iterator[pandas.DataFrame]) -> Iterator[pandas.DataFrame]:
        for batch in batches:
            rows = [model.value.cells(result) for result in model.value.predict(batch["text"])]
            yield pandas.concat([batch, pandas.DataFrame(rows, index=batch.index)], axis=1)

    sample = loaded.cells(loaded.predict("好"))
    added = [
        StructField(name, DoubleType() if isinstance(cell, float) else StringType()) for name, cell in sample.items()
    ]
    return table.mapInPandas(predict, StructType([*table.schema, *added]))


if __name__ == "__main__":
    export, source, out, *master = sys.argv[1:]
    builder = SparkSession.builder.appName("bfpf")
    spark = (builder.master(master[0]) if master else builder).getOrCreate()
    with_predictions(spark.read.parquet(source), export).write.parquet(out)
