"""Adds a classifier's predictions to a Parquet table, on Spark. Needs `pip install pyspark`, and Java.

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
    # A worker unpickles a broadcast value once, and keeps it for all of its tasks.
    model = table.sparkSession.sparkContext.broadcast(bfpf.load(export))

    def predict(batches: Iterator[pandas.DataFrame]) -> Iterator[pandas.DataFrame]:
        for batch in batches:
            results = model.value.predict(batch["text"])
            yield batch.assign(
                predicted_label=[row["label"] for row in results],
                predicted_score=[None if row["label"] is None else row["score"] for row in results],
            )

    added = [StructField("predicted_label", StringType()), StructField("predicted_score", DoubleType())]
    return table.mapInPandas(predict, StructType([*table.schema, *added]))


if __name__ == "__main__":
    export, source, out, *master = sys.argv[1:]
    builder = SparkSession.builder.appName("bfpf")
    spark = (builder.master(master[0]) if master else builder).getOrCreate()
    with_predictions(spark.read.parquet(source), export).write.parquet(out)
