"""The report as one page that can be mailed. It has no script, and loads nothing."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from html import escape

import numpy as np

from ..inference.model import Model
from ..messages import printable
from ..targets.results import Change, Comparison, Evidence, Scores
from .intervals import wilson
from .outcomes import Outcome, decisions

_MISTAKES, _CONFUSED = 30, 80
_NAMES = {
    "accuracy": "Accuracy 准确率",
    "micro_f1": "Micro-F1",
    "aspect_f1": "F1 of the aspects alone 方面 F1",
    "mean_absolute_error": "Mean absolute error 平均绝对误差",
    "macro_f1": "Macro-F1",
    "f1": "F1",
    "precision": "Precision 精确率",
    "recall": "Recall 召回率",
    "calibration_error": "Calibration error 校准误差",
}
_HEAD = """<!doctype html><html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,"><title>Evaluation 评估报告</title><style>
body { max-width: 64rem; margin: 0 auto; padding: 1rem; font: 15px/1.6 system-ui, sans-serif;
  color: #1d2430; background: #fff; }
h2 { margin-top: 2rem; font-size: 1.15rem; }
.scroll { max-height: 85vh; overflow: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #d0d5dd; text-align: left; vertical-align: top; }
td { min-width: 4.5rem; overflow-wrap: anywhere; }
thead th { position: sticky; top: 0; background: #f2f4f7; }
.matrix td, .matrix th { min-width: 1.7rem; padding: 0 .15rem; border: 1px solid #eaecf0;
  font-size: 12px; text-align: center; }
.matrix tbody th { position: sticky; left: 0; max-width: 11rem; overflow: hidden; background: #f2f4f7;
  text-align: left; text-overflow: ellipsis; white-space: nowrap; }
.matrix thead th { vertical-align: bottom; }
.matrix thead span { max-height: 11rem; overflow: hidden; writing-mode: vertical-rl; text-overflow: ellipsis;
  white-space: nowrap; }
@media print {
  body { max-width: none; print-color-adjust: exact; }
  .scroll { max-height: none; overflow: visible; }
  thead th, .matrix tbody th { position: static; }
  tr { break-inside: avoid; }
  .matrix { zoom: var(--printed); }
}
mark { background: #ffe08a; }
.warning { padding: .5rem .8rem; border-left: 4px solid #b42318; background: #fef3f2; }
</style></head><body><h1>Evaluation 评估报告</h1>"""


class _Html(str):
    """Markup. Any other string in a table is escaped."""


def _text(value: object) -> str:
    return value if isinstance(value, _Html) else escape(printable(str(value)))


def _section(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], note: str = "") -> str:
    head = "".join(f"<th>{name}</th>" for name in header)
    body = "".join(f"<tr>{''.join(f'<td>{_text(cell)}</td>' for cell in row)}</tr>" for row in rows)
    table = f'<div class="scroll" tabindex="0"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
    return f"<h2>{title}</h2>{f'<p>{note}</p>' * bool(note)}{table if body else '<p>None. 无。</p>'}"


def _range(interval: Sequence[float]) -> str:
    return f"{interval[0]:.1%} – {interval[1]:.1%}"


def _answer(value: object) -> str:
    if not isinstance(value, list):
        return str(value)
    return "、".join(f"{own['text']} ({own['label']})" if isinstance(own, dict) else own for own in value) or "—"


def report_page(model: Model, old: Model | None, file: str, columns: Sequence[tuple[Sequence[Outcome], Scores]]) -> str:
    about = {
        "Model 模型": model.name,
        "Earlier model 旧模型": old and old.name,
        "File 文件": file,
        "Date 日期": date.today().isoformat(),
    }
    sections = (_column(model, outcomes, scores) for outcomes, scores in columns)
    return "\n".join([_HEAD, _facts(about), "<p>Intervals are at 95%.</p>", *sections, "</body></html>\n"])


def _facts(facts: Mapping[str, object]) -> str:
    return f"<p>{'<br>'.join(f'{name}: <b>{_text(value)}</b>' for name, value in facts.items() if value)}</p>"


def _column(model: Model, outcomes: Sequence[Outcome], scores: Scores) -> str:
    name = outcomes[0].column.name
    parts = [
        f"<h1>{_text(name)}</h1>" * bool(name),
        _facts({"Rows 行数": f"{len(outcomes):,}", "Blank texts, left out 空白文本": scores.get("blank")}),
    ]
    if seen := scores.get("trained_on"):
        parts.append(
            f'<p class="warning">{seen:,} rows were trained on, so the scores are too high. 含训练样本，分数偏高。</p>'
        )
    if "interval" in scores:
        parts += [_figures(scores), _classes(scores), _acceptance(scores)]
    if "against" in scores:
        parts.append(_comparison(scores["against"]))
    if "rules" in scores:
        header = ["Rule 规则", "Matched 命中", "Fixed 改对", "Broken 改错"]
        parts.append(_section("Rules 规则", header, (list(effect.values()) for effect in scores["rules"])))
    if "interval" in scores:
        parts += [_confusion(outcomes), _calibration(outcomes), _mistakes(model, outcomes)]
    return "\n".join(parts)


def _figure(name: str, value: object) -> str:
    return f"{value:.2f}" if name == "mean_absolute_error" else f"{value:.1%}"


def _figures(scores: Scores) -> str:
    rows = [[_NAMES[name], _figure(name, value), ""] for name, value in scores.items() if name in _NAMES]
    rows[0][2] = " – ".join(_figure(next(iter(scores)), end) for end in scores["interval"])
    return _section("Scores 总体", ["", "Score 分数", "Interval 区间"], rows)


def _classes(scores: Scores) -> str:
    rows = (
        (label, own["support"], *(f"{value:.1%}" for value in (own["f1"], own["precision"], own["recall"])))
        + (_range(wilson(own["recall"] * own["support"], own["support"])),)
        for label, own in sorted(scores["per_label"].items(), key=lambda item: item[1]["f1"])
    )
    header = ["Class 类别", "Count 数量", "F1", _NAMES["precision"], _NAMES["recall"], "Recall's interval 区间"]
    return _section("Each class, worst first 各类别", header, rows)


def _acceptance(scores: Scores) -> str:
    rows = (
        (f"{own['target']:.0%}", f"{own['threshold']:.4f}", f"{own['share']:.1%}", _range(own["interval"]))
        for own in scores["accepted"]
        if own["threshold"] is not None
    )
    header = ["Accuracy wanted 目标", "Threshold 阈值", "Share accepted 占比", "Their accuracy 准确率区间"]
    note = "The thresholds were chosen on these rows, so expect a little less on others."
    return _section("What can be accepted unchecked 可免检的部分", header, rows, note)


def _comparison(found: Comparison) -> str:
    title, header = "Against the earlier model 与旧模型相比", ["Row 行", "Text 文本", "Old 旧", "New 新"]

    def cells(change: Change) -> list[object]:
        texts = _Html("<br>".join(_text(text) for text in (change["text"], change.get("text_pair")) if text))
        answers = (change["old"], change["new"], *([change["gold"]] if "gold" in change else ()))
        return [change["row"], texts, *map(_answer, answers)]

    if "shares" in found:
        shares = ((name, f"{own['old']:.1%}", f"{own['new']:.1%}") for name, own in found["shares"].items())
        note = f"{found['changed']:,} answers changed."
        changes = _section(title, header, map(cells, found["rows"]), note)
        return _section("Each class's share 各类占比", ["Class 类别", *header[2:]], shares) + changes
    counts = f"{found['fixed']:,} rows were fixed and {found['broken']:,} broken"
    if "void" in found:
        verdict = f'<p class="warning">The comparison is void 比较无效: {_text(found["void"])}</p><p>{counts}.</p>'
    else:
        chance = "unlikely to be chance" if found["p_value"] < 0.05 else "within what chance gives"
        verdict = (
            f"<p>The earlier model scored {_figure(*next(iter(found['old'].items())))}. {counts}, which is {chance} "
            f"(McNemar's test, p = {found['p_value']:.3g}).</p>"
        )
    broken, fixed = ([row for row in found["rows"] if row["kind"] == kind] for kind in ("broken", "fixed"))
    return (
        f"<h2>{title}</h2>{verdict}"
        + _section("Broken 改错", [*header, "True 实际"], map(cells, broken))
        + _section("Fixed 改对", [*header, "True 实际"], map(cells, fixed))
    )


def _confusion(outcomes: Sequence[Outcome]) -> str:
    counts: Counter[tuple[str, str]] = Counter()
    for outcome in outcomes:
        gold, found = outcome.column.places(outcome.gold or ()), outcome.column.places(outcome.answer)
        counts.update((gold.get(key, "—"), found.get(key, "—")) for key in gold.keys() | found.keys())
    mistakes: Counter[str] = Counter()
    for (true, given), count in counts.items():
        mistakes.update({true: count * (true != given)})
        mistakes.update({given: count * (true != given)})
    labels = sorted(label for label, _ in mistakes.most_common(_CONFUSED))

    def line(true: str) -> str:
        total = max(1, sum(counts[true, given] for given in labels))
        colours = ("22 89 181" if given == true else "217 45 32" for given in labels)
        cells = (
            f'<td style="background: rgb({colour} / {0.1 + 0.5 * count / total:.2f})">{count}</td>'
            if (count := counts[true, given])
            else "<td></td>"
            for given, colour in zip(labels, colours, strict=True)
        )
        return f'<tr><th title="{_text(true)}">{_text(true)}</th>{"".join(cells)}</tr>'

    head = "".join(f'<th title="{_text(label)}"><span>{_text(label)}</span></th>' for label in labels)
    zoom = min(1, 16 / max(1, len(labels)))  # to fit the paper
    worst = [(*pair, count) for pair, count in counts.most_common() if pair[0] != pair[1]][:15]
    return (
        _section("Most common confusions 最常见的混淆", ["True 实际", "Predicted 预测", "Count 数量"], worst)
        + "<h2>Confusion matrix 混淆矩阵</h2><p>Rows are the true classes, and columns the predicted ones."
        f"{f' These are the {_CONFUSED} most confused.' * (len(mistakes) > _CONFUSED)}</p>"
        f'<div class="scroll" tabindex="0"><table class="matrix" style="--printed: {zoom:.2f}">'
        f"<thead><tr><th></th>{head}</tr></thead>"
        f"<tbody>{''.join(map(line, labels))}</tbody></table></div>"
    )


def _calibration(outcomes: Sequence[Outcome]) -> str:
    confidence, right = decisions(outcomes)
    bins = np.minimum((confidence * 10).astype(int), 9)
    rows = (
        (f"{own / 10:.1f} – {(own + 1) / 10:.1f}", inside.sum(), f"{confidence[inside].mean():.1%}")
        + (_Html(f'<meter value="{right[inside].mean():.3f}"></meter> {right[inside].mean():.1%}'),)
        for own, inside in ((own, bins == own) for own in np.unique(bins))
    )
    return _section("Calibration 校准", ["Score 分数", "Count 数量", "Mean score 平均分", _NAMES["accuracy"]], rows)


def _mistakes(model: Model, outcomes: Sequence[Outcome]) -> str:
    column = outcomes[0].column

    def row(outcome: Outcome) -> list[object]:
        evidence = model.evidence(outcome.row, column, outcome.part)
        sides = enumerate((outcome.row.text, outcome.row.pair))
        texts = (
            _marked(text, [span for span in evidence if span.get("in_pair", 0) == side]) for side, text in sides if text
        )
        answers = (_answer(outcome.shown(answer or ())) for answer in (outcome.gold, outcome.answer))
        return [outcome.row.row, _Html("<br>".join(texts)), *answers, f"{column.confidence(outcome.part):.1%}"]

    wrong = [outcome for outcome in outcomes if not outcome.is_right]
    wrong = sorted(wrong, key=lambda outcome: -column.confidence(outcome.part))[:_MISTAKES]
    header = ["Row 行", "Text, with the evidence marked 文本与依据", "True 实际", "Predicted 预测", "Score 分数"]
    return _section("The most confident mistakes 最自信的错误", header, map(row, wrong))


def _marked(text: str, spans: Sequence[Evidence]) -> str:
    parts, done = [], 0
    for span in sorted(spans, key=lambda own: own["start"]):
        if span["end"] > (start := max(done, span["start"])):  # The spans of several labels may overlap.
            parts += [_text(text[done:start]), f"<mark>{_text(text[start : span['end']])}</mark>"]
            done = span["end"]
    return "".join([*parts, _text(text[done:])])
