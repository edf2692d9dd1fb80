"""The report's words, in English and in Chinese."""

from collections.abc import Callable

Say = Callable[..., str]

_WORDS = {
    "title": ("Report on {0}", "{0} 分析报告"),
    "about": ("{0:,} rows. Made on {1}.", "共 {0:,} 行，生成于 {1}。"),
    "private": (
        "This report quotes texts from the sheet. Share it as you would the sheet.",
        "本报告引用了表格中的原文，请像对待原表一样保管。",
    ),
    "label": ("Label", "类别"),
    "labels": ("Labels", "类别"),
    "entities": ("Entities", "实体"),
    "column": ("Column", "列"),
    "by": ("By", "分组列"),
    "group": ("Group", "分组"),
    "rows": ("Rows", "行数"),
    "share": ("Share", "占比"),
    "corrected_rows": ("Rows, corrected", "校正后行数"),
    "corrected_share": ("Share, corrected", "校正后占比"),
    "basis": ("Labels of", "比较的标签"),
    "people": ("people", "人工"),
    "model": ("the model", "模型"),
    "model_id": ("The model is {0}.", "模型：{0}。"),
    "hidden": (
        "{0:,} of the rows are hidden in the workbook, and are counted too.",
        "其中 {0:,} 行在表格里被隐藏或筛掉，也已计入。",
    ),
    "zone": ("The days of {0} are counted in {1}.", "“{0}”的日期按 {1} 时区计算。"),
    "partial": ("* The sheet covers only part of this period.", "* 表格只覆盖这个时段的一部分。"),
    "undated": (
        "? These rows have no date that can be read, as with 今天 or 刚刚.",
        "? 这些行的日期无法确定，如“今天”“刚刚”。",
    ),
    "not_searched": (
        "The report could not look for new issues, since that needs {0} different texts in each sheet.",
        "无法查找新问题：两张表各需要至少 {0} 条不同的文本。",
    ),
    "not_compared": (
        "The report could not look for changes, since the two sheets do not both have labels yet.",
        "无法比较变化：两张表还没有可以比较的标签。",
    ),
    "interval": ("95% interval", "95% 区间"),
    "low": ("95% low", "95% 下限"),
    "high": ("95% high", "95% 上限"),
    "entity": ("Entity", "实体"),
    "text": ("Text", "文本"),
    "words": ("Telling words", "关键词"),
    "old": ("Before", "之前"),
    "new": ("Now", "现在"),
    "p_value": ("p", "p 值"),
    "all": ("All rows", "全部"),
    "shares": ("Shares", "占比"),
    "frequent": ("Most frequent entities", "最常见的实体"),
    "quotes": ("Quotes", "典型文本"),
    "changes": ("Changes", "变化"),
    "new_groups": ("New issues", "新问题"),
    "notes": ("Notes", "说明"),
    "by_column": ("By {0}", "按{0}"),
    "day": (", by day", "（每天）"),
    "week": (", by week from each Monday", "（每周，从周一算起）"),
    "month": (", by month", "（每月）"),
    "since": ("Compared with {0}.", "与 {0} 相比。"),
    "no_changes": ("No change is larger than chance would give.", "没有超出随机波动的变化。"),
    "changes_note": (
        "Only changes that exceed chance are listed, allowing for the number of comparisons. Both sheets are counted "
        "alike: by the model's labels, unless people gave every row of both one of the same labels. The new issues' "
        "rows are left out.",
        "只列出超出随机波动的变化，已校正多重比较。两张表按同一口径计数：除非两张表的每一行都由人工用同一套类别标注，"
        "否则都用模型的标签。不含新问题的行。",
    ),
    "no_groups": ("No group of texts is unlike the earlier sheet's.", "没有发现上期没有的成组文本。"),
    "group_size": (
        "{0:,} rows, {1:.1%} of the sheet. Different texts: {2:,}.",
        "{0:,} 行，占 {1:.1%}，不同的文本 {2:,} 条",
    ),
    "groups_note": (
        "Until one of these is made a class, the shares below count its rows under the old classes.",
        "在设为类别之前，下面的占比把这些行算在已有类别里。",
    ),
    "audited": (
        "The rows and shares are corrected by an audit of {0} random rows, and their intervals include the model's "
        "errors. On the rows that no person answered, the model is right on {1:.1%} (95% interval {2:.1%} to {3:.1%}).",
        "行数和占比已按 {0} 行随机抽检校正，区间包含模型的误差。在没有人工标注的行上，模型的准确率为 {1:.1%}（95% 区间 "
        "{2:.1%} 至 {3:.1%}）。",
    ),
    "by_people": ("People have answered every row.", "每一行都有人工标注。"),
    "raw": (
        "These are the model's raw counts, which include its mistakes and can be far from the truth. {0}To correct "
        "them, open the sheet with “bfpf annotate”, answer 100 to 200 rows under Audit, and give its answers file to "
        "“--reviewed”.",
        "以下是模型的原始计数，包含它的错误，可能与实际相差很大。{0}如需校正，请用“bfpf annotate”打开表格，"
        "在“抽检”页标注 100 到 200 行，再把标注文件传给“--reviewed”。",
    ),
    "no audit": ("", ""),
    "no model": ("", ""),
    "other parts": ("The audit lacks the other people's parts. ", "抽检还缺少其他人分担的部分。"),
    "new rows": ("The audit lacks rows that were added since. ", "抽检没有覆盖后来新增的行。"),
    "new label": ("A class was added after the audit. ", "抽检之后新增了类别。"),
    "picked rows": ("Many rows were picked out and labelled after the audit. ", "抽检之后又挑选标注了许多行。"),
    "trained on": (
        "The model was trained on the audit's rows, so they cannot measure it. ",
        "模型训练时用过抽检的行，不能用它们来衡量模型。",
    ),
    "entities_note": (
        "Entities are counted as the model found them, and are not corrected.",
        "实体按模型找到的计数，未经校正。",
    ),
}


def wording(is_chinese: bool) -> Say:
    return lambda key, *values: _WORDS[key][is_chinese].format(*values)
