"""The types of what prediction and evaluation take and return. At run time, each is a plain dictionary."""

from typing import NamedTuple, NotRequired, Required, TypedDict

from ..data.options import Source


class Entity(TypedDict):
    start: int
    end: int  # exclusive
    label: str
    text: str
    score: float
    rule: NotRequired[str]  # the word or the pattern that found it, if the model did not


class Aspect(TypedDict):
    label: str
    polarity: str
    score: float
    start: int  # of the clause that says it
    end: int


class Evidence(TypedDict):
    start: int
    end: int
    text: str
    weight: float  # how far the answer's score falls when the span is deleted
    in_pair: NotRequired[bool]  # present if the span is in the second text
    label: NotRequired[str]  # for a multi-label model, the label that it speaks for


class Filler(TypedDict):
    token: str
    score: float


class Part(TypedDict, total=False):
    """The answer for one column. Which keys it has depends on the kind of its target."""

    label: str | None
    labels: list[str] | None  # in place of `label` and `score`, where a text may have several
    score: float
    scores: dict[str, float]
    expected: float | None  # a rating's mean, under its `scores`
    aspects: list[Aspect] | None
    entities: list[Entity]
    rule: str | None  # with rules: the word or the pattern that decided the answer
    rules: dict[str, str]  # with several labels, the rule of each label that one gave; `rule` is the first
    evidence: list[Evidence]  # with `explain`, strongest first


class Prediction(Part, total=False):
    """The answer for one text. A classifier's or a tagger's is a `Part` itself."""

    text: Required[str]
    text_pair: str
    targets: dict[str, Part]  # for a model of named columns
    cut: bool  # present if the text was longer than the model reads
    source: str  # with `ask_teacher`: "student" or "teacher"
    familiarity: float  # with `flag_unfamiliar`: from 0 to 1, how like the label's training texts the text is
    unfamiliar: bool
    masks: list[list[Filler]]  # a pre-trained model's: the likeliest tokens for each [MASK]


class RuleMatch(NamedTuple):
    label: str
    rule: str  # the word or the pattern
    start: int
    end: int
    in_pair: bool = False


class Accepted(TypedDict):
    """What can be accepted unchecked at a wanted accuracy. For a tagger, these count entities."""

    target: float
    threshold: float | None  # None if no threshold reaches the target
    share: float
    accuracy: float | None
    interval: list[float]


class Change(TypedDict):
    row: int
    text: str
    text_pair: NotRequired[str]
    old: object
    new: object
    gold: NotRequired[object]
    kind: NotRequired[str]  # "fixed" or "broken"


class Comparison(TypedDict, total=False):
    rows: list[Change]
    # On labelled rows:
    fixed: int
    broken: int
    p_value: float
    void: str  # present if the two scores cannot be compared, with the reason
    old: "Scores"
    # On rows with no labels:
    changed: int
    shares: dict[str, dict[str, float]]  # each label's old and new share


class RuleEffect(TypedDict):
    rule: str
    matched: int
    fixed: int
    broken: int


class Scores(TypedDict, total=False):
    """A model's scores on a test set. Which keys it has depends on the model that was loaded."""

    texts: int
    interval: list[float]  # at 95%, of the first score: `accuracy`, `micro_f1`, `mean_absolute_error` or `f1`
    blank: int  # rows that have no text, and are left out
    trained_on: int | None  # rows that were among the model's examples; None if those are not known
    accepted: list[Accepted]
    against: Comparison
    rules: list[RuleEffect]
    targets: dict[str, "Scores"]  # for a model of named columns, each one's scores
    # A classifier's:
    accuracy: float
    micro_f1: float
    macro_f1: float
    calibration_error: float
    mean_absolute_error: float  # of a rating
    aspect_f1: float  # of the aspects, whatever their polarities
    per_polarity: dict[str, "Scores"]
    # A tagger's, and each label's:
    f1: float
    precision: float
    recall: float
    support: int
    per_label: dict[str, "Scores"]
    # A pre-trained model's:
    mlm_acc: float
    nsp_acc: float
    mlm_loss: float
    nsp_loss: float
    loss: float


def rates(right: int, guessed: int, support: int) -> Scores:
    return {
        "f1": 2 * right / max(1, guessed + support),
        "precision": right / max(1, guessed),
        "recall": right / max(1, support),
    }


class PredictOptions(TypedDict, total=False):
    threshold: float
    flag_unfamiliar: bool
    explain: bool
    rules: Source | None
    ask_teacher: float
    text_column: str | None
    pair_column: str | None
    encoding: str | None
    sheet: str | None
