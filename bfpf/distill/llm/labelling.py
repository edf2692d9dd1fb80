"""`bfpf label`."""

import json
from collections import Counter, deque
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from itertools import chain, zip_longest
from multiprocessing.pool import AsyncResult, ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, TypeVar

from ...data.entities.reading import read_tagged
from ...data.examples import Example, TaggedExample, entity_types, span_as_json
from ...data.formats.json_records import json_line
from ...data.labels.reading import labels_of, no_label_error, read_training
from ...data.labels.words import read_label_words, split_names
from ...data.options import ReadOptions, Source, source_name
from ...data.texts import read_texts
from ...messages import InputError, listed, log, progress
from ...storage.folders import Name
from ...storage.saving import new_file
from . import replies
from .prompts import Prompt
from .replies import Reply

if TYPE_CHECKING:
    from .client import Client, Failure

Row = TypeVar("Row")
_MOST_EXAMPLES, _MOST_AT_ONCE = 32, 256
_UNCLEAR = "a reply with no clear answer"
_LONGEST_TEXT = 4000  # characters of a text that are sent for classification


class LabellingReport(TypedDict):
    texts: int
    labelled: int
    unusable: int  # rows that have a text and got no label
    causes: dict[str, int]  # how many of those had each cause
    cut: int  # labelled rows of which only the start was sent
    dropped_entities: int  # strings that were not in their text, or not of a given type
    requests: int  # those that this run paid for
    prompt_tokens: int
    completion_tokens: int


def label(
    data: Source,
    out: Name,
    *,
    model: str,
    labels: str | Sequence[str] | None = None,
    types: str | Sequence[str] | None = None,
    multi_label: bool = False,
    descriptions: Name | Mapping[str, str] | None = None,
    examples: Source | None = None,
    base_url: str | None = None,
    concurrency: int = 8,
    extra_body: str | Mapping[str, object] | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> LabellingReport:
    """Has an LLM label some texts, and writes a file that is valid as a `teacher`.

    The key is `OPENAI_API_KEY` for the server that it was set for, and `BFPF_LLM_API_KEY` for any other.

    Args:
        data: The texts. They are sent to the server, and any labels that they have are not.
        out: The JSON Lines file to write, with one row for each input row, in order.
        model: The model's name on the server.
        labels: For classification, the label names, as a list or with commas between them.
        types: For NER, the entity types.
        multi_label: A text may have several of the labels, or none.
        descriptions: What each label or type means, as a mapping or a file.
        examples: Labelled texts, of which up to 32 are shown to the LLM with each question.
        base_url: The address of an OpenAI-compatible server. By default, `OPENAI_BASE_URL`, or else OpenAI's.
        concurrency: How many requests are sent at once.
        extra_body: Further fields of each request, as a mapping or as JSON, such as `{"enable_thinking": false}`.
        text_column: The header of the texts, if it is not a usual one.
        pair_column: The header of the second texts.
        label_column: The header of the labels in `examples`.
        encoding: The files' encoding, if it is not detected correctly.
        sheet: The sheet to read, if a workbook has several.

    Returns:
        Counts of the texts, the unusable replies, and the requests and tokens that this run used.
    """
    if not find_spec("openai"):
        raise InputError("Asking an LLM needs the `llm` extra. In the project's folder, run: pip install '.[llm]'")
    if not 1 <= concurrency <= _MOST_AT_ONCE:
        raise InputError(f"--concurrency must be from 1 to {_MOST_AT_ONCE}, not {concurrency}.")
    if Path(out).suffix.lower() in (".csv", ".tsv", ".xlsx"):
        raise InputError(f"{out}: the labels are written as JSON Lines. Give --out a name that ends in .jsonl.")
    from .client import Client, Failure

    fields = _fields(extra_body)
    reading = ReadOptions(text_column, pair_column, label_column, encoding, multi_label=multi_label, sheet=sheet)
    prompt = _prompt(labels, types, descriptions, examples, reading.for_other_file("train"))
    texts = list(read_texts(data, replace(reading, label=None)))
    if all(text.is_blank for text in texts):
        raise InputError(f"{source_name(data)}: no texts. Give one text a line.")
    labelled = dropped = cut = 0
    causes: Counter[str] = Counter()
    with (
        new_file(out, [data, examples, descriptions]) as file,
        closing(Client(model, base_url, prompt.kind == "label", fields)) as client,
        file.open("w", encoding="utf-8") as lines,
        closing(_ask(client, prompt, texts, concurrency)) as answers,
    ):
        for reply, text in zip(answers, texts, strict=True):
            answer, lost = _read(reply, prompt, text) if reply and not isinstance(reply, Failure) else ({}, 0)
            labelled += bool(answer)
            if not (answer or text.is_blank):
                causes[reply.cause if isinstance(reply, Failure) else _UNCLEAR] += 1
            dropped += lost
            if answer and _as_sent(text, prompt) != Example(text.text, text.pair):
                answer["cut"], cut = True, cut + 1
            print(json_line({**text.as_json(), **answer}), file=lines)
        if client.last_error and not (labelled or causes[_UNCLEAR] or client.requests):
            raise client.last_error
    for cause, count in causes.most_common():
        again = "" if cause == _UNCLEAR else " They are asked again if the command is repeated."
        log.warning(f"{count:,} rows have no label, because of {cause}.{again}")
    if cut:
        log.warning(
            f'{cut:,} texts were labelled from their first {_LONGEST_TEXT:,} characters. They have "cut": true.'
        )
    if dropped:
        log.warning(f"{dropped:,} entities were dropped, since they were not in their text or of a given type.")
    log.info(f"Saved to {out}. This run used {client.prompt_tokens + client.completion_tokens:,} tokens.")
    return {
        "texts": len(texts),
        "labelled": labelled,
        "unusable": causes.total(),
        "causes": dict(causes),
        "cut": cut,
        "dropped_entities": dropped,
        "requests": client.requests,
        "prompt_tokens": client.prompt_tokens,
        "completion_tokens": client.completion_tokens,
    }


def _fields(given: str | Mapping[str, object] | None) -> Mapping[str, object]:
    try:
        fields = json.loads(given if isinstance(given, str) else json.dumps(dict(given or {})))
    except (ValueError, TypeError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or fields.keys() & {"model", "messages", "stream"}:
        raise InputError(
            """--extra-body must be a JSON object, such as '{"enable_thinking": false}', without model, messages or """
            "stream."
        )
    return fields


def _prompt(
    labels: str | Sequence[str] | None,
    types: str | Sequence[str] | None,
    descriptions: Name | Mapping[str, str] | None,
    examples: Source | None,
    reading: ReadOptions,
) -> Prompt:
    if (labels is None) == (types is None) or (types and reading.multi_label):
        raise InputError("Give --labels to classify, with or without --multi-label, or else --types to find entities.")
    names = split_names(labels or types)
    shown: Sequence[Example | TaggedExample] = []
    used, multi_label = [], reading.multi_label
    if examples is not None and types:
        tagged = read_tagged(examples, reading)
        shown, used = _varied(tagged, [entity_types([row]) for row in tagged]), entity_types(tagged)
    elif examples is not None:
        found = read_training(examples, reading)
        if not (rows := [row for row in found.rows if row.is_labelled]):
            raise no_label_error(found)
        shown, used, multi_label = _varied(rows, [row.all_labels for row in rows]), labels_of(rows), found.multi_label
    if len(names) < (1 if types or multi_label else 2):
        raise InputError("Give --labels two names or more, or --types one or more, with commas between them.")
    meanings = {} if descriptions is None else read_label_words(descriptions, whole_line=True)
    if strays := sorted({*used, *meanings} - set(names)):
        raise InputError(f"The examples or the descriptions have {listed(strays)}, but the names are {listed(names)}.")
    return Prompt("entities" if types else "labels" if multi_label else "label", names, meanings, shown)


def _varied(rows: Sequence[Row], labels: Sequence[Sequence[str]]) -> list[Row]:
    """One of each label in turn. Each example is paid for in every request, so there is a limit."""
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row, own in zip(rows, labels, strict=True):
        groups.setdefault(tuple(own), []).append(row)
    if len(rows) > _MOST_EXAMPLES:
        log.info(f"{_MOST_EXAMPLES} of the {len(rows):,} examples are shown to the LLM.")
    return [row for row in chain.from_iterable(zip_longest(*groups.values())) if row is not None][:_MOST_EXAMPLES]


def _as_sent(text: Example, prompt: Prompt) -> Example:
    limit = None if prompt.kind == "entities" else _LONGEST_TEXT
    return Example(text.text[:limit], text.pair and text.pair[:limit])


def _ask(
    client: "Client", prompt: Prompt, texts: list[Example], concurrency: int
) -> Generator["Reply | Failure | None", None, None]:
    """Each text's reply, in order. A repeated text is asked once."""
    sent = [_as_sent(text, prompt) for text in texts]

    def ask(text: Example) -> "Reply | Failure":
        return client.ask(prompt.messages(text), lambda reply: bool(_read(reply, prompt, text)[0]))

    new = deque(text for text in dict.fromkeys(sent) if not text.is_blank and not client.stored(prompt.messages(text)))
    others = " The others are stored already, repeated or blank." if len(new) < len(texts) else ""
    log.info(f"Sending {len(new):,} of the {len(texts):,} texts to {client.model} at {client.address}.{others}")
    asked: dict[Example, AsyncResult[Reply | Failure]] = {}
    failed: dict[Example, Reply | Failure] = {}
    # These threads are daemons, so Ctrl-C does not wait for a server that hangs.
    with ThreadPool(concurrency) as threads, progress("Asking the LLM", len(texts)) as bar:
        try:
            for text in sent:
                # Until one request has succeeded, only one is sent, so a wrong key or model costs no more than that.
                while new and len(asked) < (4 * concurrency if client.requests else 1):
                    asked[new[0]] = threads.apply_async(ask, [new[0]])
                    new.popleft()
                reply = asked.pop(text).get() if text in asked else None
                if isinstance(reply, tuple):
                    failed[text] = reply
                yield reply or failed.get(text) or client.stored(prompt.messages(text))
                bar.set_postfix_str(f"{client.prompt_tokens + client.completion_tokens:,} tokens", refresh=False)
                bar.update()
        except InputError:
            client.stopped.set()
            threads.close()
            threads.join()  # The replies that are on their way have been paid for.
            raise
        finally:
            client.stopped.set()


def _read(reply: Reply, prompt: Prompt, text: Example) -> tuple[dict[str, object], int]:
    """The row's answer, which is empty if the reply is unusable, and the number of entities that were dropped."""
    if prompt.kind == "entities":
        found = replies.read_entities(reply, prompt.names, text.text)
        return ({"entities": [span_as_json(text.text, span) for span in found[0]]}, found[1]) if found else ({}, 0)
    if prompt.kind == "labels":
        names = replies.read_labels(reply, prompt.names)
        return {} if names is None else {"labels": names}, 0
    if (name := replies.read_label(reply, prompt.names)) is None:
        return {}, 0
    scores = replies.label_probabilities(reply, name, prompt.names)
    return {"label": name, **({"scores": scores} if scores else {})}, 0
