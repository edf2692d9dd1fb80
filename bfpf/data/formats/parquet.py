"""Parquet, read a batch of rows at a time."""

import json
from collections.abc import Iterator

import pyarrow
import pyarrow.parquet

from ...messages import InputError
from .document import Document
from .in_memory import named_classes, whole_numbers
from .textfile import TextFile


def read(file: TextFile) -> Document:
    return Document("Parquet", enumerate(_records(file), 1))


def _records(file: TextFile) -> Iterator[dict[str, object]]:
    try:
        table = pyarrow.parquet.ParquetFile(file.binary)
        # A saved Hugging Face dataset holds class labels as numbers, and their names in its metadata.
        about = json.loads((table.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        kinds = {name: kind for name, kind in about.get("info", {}).get("features", {}).items() if "_type" in kind}
        classes = {name: names for name, kind in kinds.items() if (names := kind.get("feature", kind).get("names"))}
        floats = [field.name for field in table.schema_arrow if pyarrow.types.is_floating(field.type)]
        whole = [name for name in floats if whole_numbers(table.read([name])[name].to_pylist())]
        for batch in table.iter_batches(4096):
            for record in batch.to_pylist():
                numbers = {
                    name: int(record[name]) for name in whole if record[name] is not None and record[name] % 1 == 0
                }
                yield named_classes({**record, **numbers}, classes)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{file.name}: not a whole Parquet file ({error!s:.80}). Copy or write it again.") from error
