"""Choosing the reader for a source. The suffix decides wherever it can, and otherwise the first lines do."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from ...messages import InputError, log
from ..options import ReadOptions, Source, Want
from . import conll, delimited, fasttext, in_memory, inline, json_records
from .document import Document
from .textfile import TextFile, open_file

PLAIN_TEXT = "plain text"
_NOT_READ = re.compile(
    r"\.(xls|xlsb|ods|et|numbers|docx?|pdf|zip|rar|7z|tar|db|sqlite"
    r"|ya?ml|toml|xml|html?|rtf|md|markdown|rst|ini|sql|srt|eml|ipynb)"  # The lines of these are no texts.
)


@contextmanager
def open_source(source: Source, want: Want, options: ReadOptions) -> Iterator[Document]:
    if isinstance(source, str | os.PathLike):
        with open_file(source, options.encoding) as file:
            yield _read(file, want, options)
    else:
        yield in_memory.read(source, options)


def _read(file: TextFile, want: Want, options: ReadOptions) -> Document:
    # These two libraries are slow to import, and most files need neither.
    if file.suffix in (".xlsx", ".xlsm"):
        from . import workbook

        return workbook.read(file, want, options)
    if options.sheet and options.requires_sheet:
        raise InputError(f"{file.name}: not a workbook, so it has no sheet {options.sheet!r:.40}. Leave out --sheet.")
    if file.suffix == ".parquet":
        from . import parquet

        return parquet.read(file)
    if _NOT_READ.fullmatch(file.suffix):
        raise InputError(f"{file.name}: {file.suffix} files are not read. Save it as .csv, .xlsx or .jsonl.")
    document = _read_text(file, want, options)
    document.encoding = file.encoding
    return document


def _read_text(file: TextFile, want: Want, options: ReadOptions) -> Document:
    if file.suffix == ".csv":
        return delimited.read(file, options)
    if file.suffix in conll.SUFFIXES:
        return conll.read(file)
    if file.suffix != ".tsv" and json_records.recognises(file):
        return json_records.read(file, options)
    if fasttext.recognises(file):
        return fasttext.read(file)
    delimiter, header = delimited.find_header(file, "\t,;", options)
    named = header is not None and header.row > 0 and _is_table(file, delimiter, header.score, want)
    if not named and want is not Want.LABELS and conll.recognises(file, want):
        return conll.read(file)
    inferred = header is not None and not header.row and (delimiter == "\t" or want is Want.LABELS)
    mostly_tabbed = want is Want.LABELS and 2 * sum("\t" in line for line in file.head) > len(file.head)
    if file.suffix == ".tsv" or mostly_tabbed or named or (inferred and want is not Want.ENTITIES):
        return delimited.read(file, options)
    if want is Want.ENTITIES and inline.recognises(file):
        return inline.read(file)
    if header and header.row == 1:
        log.warning(
            f"{file.name}: read as one text a line, the first included. If it is a table, name it .csv or .tsv."
        )
    return Document(PLAIN_TEXT, enumerate(file.lines(), 1))


def _is_table(file: TextFile, delimiter: str, score: float, want: Want) -> bool:
    """With no telling suffix, a header must be borne out by the other lines: by all, if it names only the text."""
    divided = [delimiter in line for line in file.head if line.strip()]
    if score > 1:
        return 3 * sum(divided) > len(divided)
    return (delimiter == "\t" or want is not Want.TEXTS) and all(divided)
