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
        "The report could not look for new issues, since that needs {0} different texts, and as many earlier ones.",
        "无法查找新问题：前后各需要至少 {0} 条不同的文本。",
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
        "Only changes that exceed chance are listed, allowing for the number of comparisons. All periods are counted "
        "alike: by the model's labels, unless people gave every row one of the same labels. The new issues' "
        "rows are left out.",
        "只列出超出随机波动的变化，已校正多重比较。各期按同一口径计数：除非每一行都由人工用同一套类别标注，"
        "否则都用模型的标签。不含新问题的行。",
    ),
    "no_groups": ("No group of texts is unlike the earlier ones.", "没有发现以前没有的成组文本。"),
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
    "few rows": ("The audit has too few rows so far. ", "抽检的行数还太少。"),
    "other parts": ("The audit lacks the other people's parts. ", "抽检还缺少其他人分担的部分。"),
    "new rows": ("The audit lacks rows that were added since. ", "抽检没有覆盖后来新增的行。"),
    "new label": ("A class was added after the audit. ", "抽检之后新增了类别。"),
    "picked rows": ("Many rows were picked out and labelled after the audit. ", "抽检之后又挑选标注了许多行。"),
    "trained on": (
        "The model was trained on the audit's rows, so they cannot measure it. ",
        "模型训练时用过抽检的行，不能用它们来衡量模型。",
    ),
    "no_texts": (
        "It quotes no text, and names only words that at least 5 rows have.",
        "本报告不含原文，只列出至少 5 行共有的词。",
    ),
    "click": ("Click a figure, a bar or a point to read its rows.", "点击数字、条形或图上的点，可以查看对应的原文。"),
    "found": ("Rows that are labelled so: {0}", "按现有标签，共 {0} 行。"),
    "found_sample": (
        "These {0} rows are a sample, since the sheet is too large for one page.",
        "表格太大，这里是抽取的 {0} 行。",
    ),
    "row": ("row {0}", "第 {0} 行"),
    "close": ("Close", "关闭"),
    "more": ("More", "更多"),
    "fix_first": ("What to fix first", "先解决什么"),
    "further_complaints": ("Further complaints: {0}", "其余 {0} 个问题"),
    "further_changes": ("Further changes: {0}", "其余 {0} 项变化"),
    "praise": (
        "New topics of praise, which may be advertising: {0}",
        "以好评为主的新话题（也可能是广告或刷评）：{0} 个",
    ),
    "the_table": ("The table", "数据表"),
    "tied_rank": ("tied for {0}", "并列 {0}"),
    "ties": (
        "Complaints that are tied cannot be told apart on these rows, so their order means nothing.",
        "并列的问题在现有数据上分不出先后，其顺序没有意义。",
    ),
    "size": ("{0:,} rows, {1:.1%}", "{0:,} 行，占 {1:.1%}"),
    "since_period": (" since {0}", "自 {0} 起"),
    "old_period": (" (the earlier share had held only since {0})", "（前一个占比只从 {0} 算起）"),
    "trend_basis": ("A trend's shares leave out the rows of new issues.", "趋势中的占比不含新问题的行。"),
    "trend_rose": ("Up from {1:.1%} to {2:.1%}{0}", "{0}由 {1:.1%} 升至 {2:.1%}"),
    "trend_fell": ("Down from {1:.1%} to {2:.1%}{0}", "{0}由 {1:.1%} 降至 {2:.1%}"),
    "trend_steady": ("No clear change", "没有明显变化"),
    "trend_new": ("New{0}", "{0}新出现"),
    "trend_unknown": ("", ""),
    "changed": ("Changed from {0:.1%} to {1:.1%}", "由 {0:.1%} 变为 {1:.1%}"),
    "no_cost": ("It is not seen to cost any stars.", "没有看出它会拉低星级。"),
    "cost_guessed": (
        "By the model's labels, a row with it has about {0:.1f} stars fewer, which takes about {3:.2f} off the mean.",
        "按模型的标注，提到它的评价平均约少 {0:.1f} 星，把总平均分拉低约 {3:.2f} 星。",
    ),
    "cost_words": (
        "A row with it has {0:.2f} stars fewer ({1:.2f} to {2:.2f}), which takes {3:.2f} off the mean "
        "({4:.2f} to {5:.2f}).",
        "提到它的评价平均少 {0:.2f} 星（{1:.2f} 至 {2:.2f}），把总平均分拉低 {3:.2f} 星（{4:.2f} 至 {5:.2f}）。",
    ),
    "together": (
        "It nearly always comes with {0}, so their costs cannot be told apart. This is their cost together.",
        "它几乎总和“{0}”一起出现，无法区分各自的影响，以上是合计。",
    ),
    "basis_aspects": (
        "A complaint is an aspect of {0} with a bad polarity, or a new issue.",
        "这里的问题是“{0}”中被给差评的方面，以及新问题。",
    ),
    "basis_sentiment": (
        "A complaint is a class of {0} in a text of bad sentiment, or a new issue.",
        "这里的问题是差评中“{0}”的各个类别，以及新问题。",
    ),
    "basis_classes": (
        "The model has no column of sentiment, so the classes of {0} are taken as complaints, with the new issues.",
        "模型没有情感列，因此把“{0}”的各个类别和新问题都当作问题。",
    ),
    "by_size": (
        "They are ranked by size. With a column of stars (--rating), they are ranked by their cost.",
        "按数量排序。有星级列（--rating）时，会按损失的星级排序。",
    ),
    "by_cost": (
        "They are ranked by what they take off the mean of {0}, in one regression on them all. Any interval is 95%. "
        "This is an association: fixing a complaint may win back more stars, or fewer.",
        "按各问题拉低“{0}”平均分的程度排序，数字来自包含全部问题的同一个回归，如有括号，其中是 95% 区间。"
        "这只是相关关系：解决问题后挽回的星级可能更多，也可能更少。",
    ),
    "cost_raw": (
        "The costs include the model's mistakes, which mostly make them look smaller. An audit corrects them, and "
        "gives them intervals.",
        "损失里包含模型的错误，通常会因此偏小。抽检可以校正损失，并给出区间。",
    ),
    "cost_corrected": (
        "The audit corrects the cost of each class of which it has 5 rows or more. Only those have an interval.",
        "抽检中出现 5 次以上的类别，其损失已按抽检校正；只有这些类别带有区间。",
    ),
    "no_complaints": (
        "No complaint can be ranked. That needs 5 texts of one, and a model with aspects such as 物流:差, or with "
        "classes of problems.",
        "没有可以排序的问题。模型需要有方面（如“物流:差”）或问题类别，且每个问题至少有 5 条文本。",
    ),
    "course": ("Found in {0}. Its rows:", "发现于 {0}。各期行数："),
    "from_period": ("From", "起始时段"),
    "by_file": ("By file", "按文件"),
    "lines_note": (
        "The band is a 95% interval, and a red diamond marks a change that exceeds chance.",
        "阴影是 95% 区间，红色菱形标出超出随机波动的变化。",
    ),
    "guessed_groups": (
        "The model put rows in these groups, so the figures include its mistakes, and no audit corrects them.",
        "这些分组由模型判定，数字包含模型的错误，且未经抽检校正。",
    ),
    "precision": ("Precision", "精确率"),
    "recall": ("Recall", "召回率"),
    "rates_note": (
        "Precision is how often the model is right when it gives a label. Recall is how much of a label it finds.",
        "精确率：模型给出该类别时有多少是对的。召回率：该类别的行有多少被模型找到。",
    ),
    "to_halve": (" About {0:,} more audited rows would halve the intervals.", "再抽检约 {0:,} 行，区间可缩小一半。"),
    "aliases": ("Names that may be one thing", "可能是同一事物的名称"),
    "aliases_note": (
        "Tick those that are, save the file, and pass it as --aliases.",
        "勾选确实相同的，保存文件，再通过 --aliases 传入。",
    ),
    "accept": ("Save aliases.csv", "保存 aliases.csv"),
    "rank": ("Rank", "排名"),
    "complaint": ("Complaint", "问题"),
    "trend": ("Trend", "趋势"),
    "stars_lost": ("Stars that a row loses", "每条评价少的星级"),
    "cost": ("Stars off the mean", "拉低的平均分"),
    "history": ("History", "历史"),
    "period": ("Period", "时段"),
    "is_partial": ("Covered in part", "只覆盖部分"),
    "entities_note": (
        "Entities are counted as the model found them, and are not corrected.",
        "实体按模型找到的计数，未经校正。",
    ),
}


def wording(is_chinese: bool) -> Say:
    return lambda key, *values: _WORDS[key][is_chinese].format(*values)
