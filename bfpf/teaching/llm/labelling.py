"""`bfpf label`."""

import json
import re
from collections import Counter, deque
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from itertools import chain, islice, zip_longest
from multiprocessing.pool import AsyncResult, ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from ...data.entities.reading import no_entities_error
from ...data.examples import Example
from ...data.formats.json_records import json_line
from ...data.labels.reading import no_label_error
from ...data.labels.words import read_label_words, split_names
from ...data.options import ReadOptions, Source, can_reread, source_name
from ...data.texts import read_texts
from ...messages import InputError, listed, log, progress
from ...options import LabelReading, read_options, with_options
from ...storage.folders import Name
from ...storage.saving import new_file
from ...targets.base import Answered, Target
from ...targets.entities import Entities
from ...targets.kinds import columns_of, entity_targets
from ...targets.labels import OneLabel, SeveralLabels
from ...targets.reading import read_sheet
from . import replies
from .prompts import Prompt
from .replies import Reply

if TYPE_CHECKING:
    from .client import Client, Failure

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


@with_options
def label(
    data: Source,
    out: Name,
    *,
    model: str,
    targets: str | Sequence[str] | None = None,
    labels: str | Sequence[str] | None = None,
    types: str | Sequence[str] | None = None,
    multi_label: bool = False,
    descriptions: Name | Mapping[str, str] | None = None,
    examples: Source | None = None,
    base_url: str | None = None,
    concurrency: int = 8,
    extra_body: str | Mapping[str, object] | None = None,
    **options: Unpack[LabelReading],
) -> LabellingReport:
    """Has an LLM label some texts, and writes a file that is valid as a `teacher`.

    The key is `OPENAI_API_KEY` for the server that it was set for, and `BFPF_LLM_API_KEY` for any other.

    Args:
        data: The texts. They are sent to the server, and any labels that they have are not.
        out: The JSON Lines file to write, with one row for each input row, in order.
        model: The model's name on the server.
        targets: Columns to fill, as in `train_model`, all in one request. Their labels are those that they have in
            `examples`, or else in `data`.
        labels: For classification, the label names, as a list or with commas between them.
        types: For NER, the entity types.
        multi_label: A text may have several of the labels, or none.
        descriptions: What each label or type means, as a mapping or a file.
        examples: Labelled texts, of which up to 32 are shown to the LLM with each question.
        base_url: The address of an OpenAI-compatible server. By default, `OPENAI_BASE_URL`, or else OpenAI's.
        concurrency: How many requests are sent at once.
        extra_body: Further fields of each request, as a mapping or as JSON. One may be `enable_thinking=false`.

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
    reading = read_options(options, multi_label=multi_label)
    meanings = {} if descriptions is None else read_label_words(descriptions, whole_line=True)
    if targets:
        if labels or types or multi_label or (examples is None and not can_reread(data)):
            raise InputError(
                "--target takes its labels from a file's cells. Give a file or --examples, and no --labels or --types."
            )
        prompt = _prompt_for_columns(targets, meanings, data, examples, reading)
    else:
        prompt = _prompt(labels, types, meanings, examples, reading.for_other_file("train"))
    texts = list(read_texts(data, replace(reading, label=None)))
    if all(text.is_blank for text in texts):
        raise InputError(f"{source_name(data)}: no texts. Give one text a line.")
    labelled = dropped = cut = 0
    causes: Counter[str] = Counter()
    with (
        new_file(out, [data, examples, descriptions]) as file,
        closing(Client(model, base_url, _wants_scores(prompt), fields)) as client,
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
        if isinstance(given, str) and (pair := re.fullmatch(r"([\w.]+)=([\w.-]+)", given)):  # No shell alters this.
            names, value = pair[1].split("."), pair[2]
            value = value if re.fullmatch(r"true|false|null|-?[\d.]+", value) else json.dumps(value)
            given = "".join(f'{{"{name}": ' for name in names) + value + "}" * len(names)
        fields = json.loads(given if isinstance(given, str) else json.dumps(dict(given or {})))
    except (ValueError, TypeError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or fields.keys() & {"model", "messages", "stream"}:
        raise InputError(
            "--extra-body must be a JSON object, or one field such as enable_thinking=false, without model, messages "
            "or stream."
        )
    return fields


def _prompt(
    labels: str | Sequence[str] | None,
    types: str | Sequence[str] | None,
    meanings: dict[str, str],
    examples: Source | None,
    reading: ReadOptions,
) -> Prompt:
    if (labels is None) == (types is None) or (types and reading.multi_label):
        raise InputError(
            "Give --target, or --labels to classify, with or without --multi-label, or else --types to find entities."
        )
    target: Target = Entities() if types else SeveralLabels() if reading.multi_label else OneLabel()
    names, shown = split_names(labels or types), Answered([], {"": []})
    if examples is not None:
        sheet = read_sheet(examples, [target], reading)
        if not sheet.examples():
            raise (no_entities_error if types else no_label_error)(sheet.reader, sheet.texts)
        [target], shown = sheet.targets, _varied(sheet.examples(), sheet.targets)
    if len(names) < (2 if target.kind == "label" else 1):
        raise InputError("Give --labels two names or more, or --types one or more, with commas between them.")
    if strays := sorted({*target.labels, *meanings} - set(names)):
        raise InputError(f"The examples or the descriptions have {listed(strays)}, but the names are {listed(names)}.")
    return Prompt([target.with_labels(names)], meanings, shown)


def _prompt_for_columns(
    options: str | Sequence[str], meanings: dict[str, str], data: Source, examples: Source | None, reading: ReadOptions
) -> Prompt:
    """Only rows of `examples` are shown, since the labels of `data` are never sent."""
    sheet = read_sheet(data if examples is None else examples, options, reading, may_be_new=True)
    targets = [
        target if target.labels or not target.by_token else target.with_labels([target.name])
        for target in sheet.targets
    ]
    if bare := [
        target.name for target in targets if len(target.labels) < (1 if target.is_several or target.by_token else 2)
    ]:
        raise InputError(
            f"{sheet.reader.name}: {listed(bare)} has too few labels to choose from. Fill in a row for each label."
        )
    if strays := sorted(
        meanings.keys()
        - {name for target in (*targets, *columns_of(targets)) for name in (target.name, *target.labels)}
    ):
        raise InputError(f"The descriptions have {listed(strays)}, which is no target and no label.")
    whole = [place for place, count in enumerate(sheet.counts()) if count == len(targets) and examples is not None]
    return Prompt(targets, meanings, _varied(sheet.select(whole), targets))


def _varied(examples: Answered, targets: Sequence[Target]) -> Answered:
    """One of each label in turn. Each example is paid for in every request, so there is a limit."""
    groups: dict[tuple[object, ...], list[int]] = {}
    for place, answers in enumerate(zip(*examples.answers.values(), strict=True)):
        names = (target.names(answer) for target, answer in zip(targets, answers, strict=True))
        groups.setdefault(
            tuple(
                tuple(sorted(set(labels))) if target.by_token else tuple(labels)
                for target, labels in zip(targets, names, strict=True)
            ),
            [],
        ).append(place)
    if len(examples) > _MOST_EXAMPLES:
        log.info(f"{_MOST_EXAMPLES} of the {len(examples):,} examples are shown to the LLM.")
    places = (place for place in chain.from_iterable(zip_longest(*groups.values())) if place is not None)
    return examples.select(islice(places, _MOST_EXAMPLES))


def _wants_scores(prompt: Prompt) -> bool:
    """A lone label's probabilities can be read from those of the reply's tokens."""
    return prompt.targets[0].kind == "label" and not prompt.targets[0].name


def _as_sent(text: Example, prompt: Prompt) -> Example:
    limit = None if entity_targets(prompt.targets) else _LONGEST_TEXT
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
    if not (read := replies.read_answers(reply, prompt.targets, text.text)):
        return {}, 0
    cells: dict[str, object] = {}
    for target, answer in zip(prompt.targets, read[0], strict=True):
        for column, part in zip(target.columns, target.split(answer), strict=True):
            cells[column.name or column.key] = None if part is None else column.as_json(part, text.text)
    if _wants_scores(prompt) and (
        scores := replies.label_probabilities(reply, read[0][0][0], prompt.targets[0].labels)
    ):
        cells["scores"] = scores
    return cells, read[1]
