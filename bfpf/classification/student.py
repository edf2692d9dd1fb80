"""A new classifier for a task, before it has learned anything."""

from modeling_bfpf import BfpfForSequenceClassification
from tokenization_bfpf import BfpfTokenizer

from ..distill.features import templates
from ..distill.features.features import WINDOW
from ..inference.classifier import MULTI_LABEL
from ..messages import log
from ..storage.checkpoints import load_base, with_head
from ..storage.download import locate
from ..storage.feature_map import FeatureMap
from ..storage.folders import read_json
from ..training.options import ModelOptions
from .task import Task


def taught_map(task: Task, options: ModelOptions) -> FeatureMap | None:
    """That of a base that has learned a teacher's features, if it is to read its texts as it did then."""
    return None if task.template or task.pairs or options.layers else FeatureMap.load(locate(options.base))


def new_classifier(task: Task, options: ModelOptions) -> tuple[BfpfForSequenceClassification, BfpfTokenizer]:
    backbone, tokenizer = load_base(options.base, options.layers)
    slots = backbone.config.prompt_length
    template = task.template or (
        templates.for_base(slots) if taught_map(task, options) else templates.for_student(slots, task.pairs)
    )
    ids = templates.compile_template(template, tokenizer)
    room = backbone.config.max_position_embeddings - len(ids) - 2
    window = min(WINDOW, room) if options.max_length > room and not task.pairs else None
    if window:
        log.info(f"A text is read in windows of {window} tokens, up to {options.max_length:,} in all.")
        tokenizer.model_max_length = options.max_length + 2
    elif options.max_length > room:
        log.info(f"The model has positions for {room} tokens of a pair, and reads that many.")
    # PEFT gives an adapter every part that its backbone's own task has, so it then gets the smallest table.
    has_table = options.adapter and read_json(locate(options.base) / "config.json").get("ngram_buckets")
    model = with_head(
        backbone,
        BfpfForSequenceClassification,
        id2label=dict(enumerate(task.labels)),
        label2id={label: index for index, label in enumerate(task.labels)},
        label_words=task.label_words,
        problem_type=MULTI_LABEL if task.multi_label else None,
        template=template,
        template_ids=ids,
        max_text_length=options.max_length if window else min(options.max_length, room),
        text_window=window,
        ngram_buckets=int(bool(has_table)),
        columns=task.columns or None,
    )
    return model, tokenizer
