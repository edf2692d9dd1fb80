"""The types of what prediction and evaluation take and return. At run time, each is a plain dictionary."""

from typing import Required, TypedDict


class Entity(TypedDict):
    start: int
    end: int  # exclusive
    label: str
    text: str
    score: float


class Filler(TypedDict):
    token: str
    score: float


class Prediction(TypedDict, total=False):
    """The answer for one text. Which keys it has depends on the model that was loaded."""

    text: Required[str]
    text_pair: str
    # A classifier's:
    label: str | None
    labels: list[str] | None  # in place of `label` and `score`, for a multi-label model
    score: float
    scores: dict[str, float]
    familiarity: float  # with `flag_unfamiliar`: from 0 to 1, how like the label's training texts the text is
    unfamiliar: bool
    # A tagger's:
    entities: list[Entity]
    # A pre-trained model's, with the likeliest tokens for each [MASK]:
    masks: list[list[Filler]]


class Scores(TypedDict, total=False):
    """A model's scores on a test set. Which keys it has depends on the model that was loaded."""

    # A classifier's:
    accuracy: float
    micro_f1: float
    macro_f1: float
    calibration_error: float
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


class PredictOptions(TypedDict, total=False):
    threshold: float
    flag_unfamiliar: bool
    text_column: str | None
    pair_column: str | None
    encoding: str | None
