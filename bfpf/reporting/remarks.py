"""What the page, the workbook and the command all say of a report."""

from .contents import ColumnReport, Report
from .novelty import FEWEST_SEARCHED
from .ranking import Trend
from .wording import Say


def notes(report: Report, say: Say) -> list[str]:
    """What a reader must know of how the rows were counted, and of what could not be done."""
    said = [say("hidden", report["hidden_rows"])] if report["hidden_rows"] else []
    said += [say("model_id", report["model"])] if report["model"] else []
    said += [say("zone", column, zone) for column, zone in report["zones"].items()]
    if report["since"] or report["history"]:
        said += [say("not_searched", FEWEST_SEARCHED)] * (not report["searched"])
        said += [say("not_compared")] * (not report["compared"])
    return said


def basis(column: ColumnReport, say: Say) -> tuple[bool, str]:
    """Whether a column's shares are true ones, and what they rest on."""
    figures = column["accuracy"]
    if figures["accuracy"] is not None:
        audited = say("audited", figures["rows"], figures["accuracy"], figures["low"], figures["high"])
        return True, audited + say("to_halve", figures["rows_to_halve"])
    if not column["unanswered"]:
        return True, say("by_people")
    return False, say("raw", say(figures["reason"] or "no audit"))


def trend_words(trend: Trend, say: Say) -> str:
    since = say("since_period", trend["period"]) if "period" in trend else ""
    words = say(f"trend_{trend['direction']}", since, trend.get("old", 0), trend.get("new", 0))
    return words + (say("old_period", trend["old_period"]) if "old_period" in trend else "")


def priority_notes(report: Report, say: Say) -> list[str]:
    """How the list of complaints was made."""
    first = report["fix_first"]
    if not first["complaints"]:
        return [say("no_complaints")]
    said = [say(f"basis_{first['basis']}", first["column"] or say("label"))] if first["basis"] else []
    if report["new_groups"] and any("old" in own["trend"] for own in first["complaints"]):
        said.append(say("trend_basis"))
    if not first["rating"]:
        return [*said, say("by_size")]
    is_guessed = any(column["unanswered"] for column in report["columns"].values())
    return [
        *said,
        say("by_cost", first["rating"]),
        *[say("cost_corrected" if first["is_corrected"] else "cost_raw")] * is_guessed,
    ]
