"""The routes of the labelling page. Each is a thin call of `Annotation`."""

import re
import secrets
from collections.abc import Awaitable, Callable
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from ..annotation.annotation import Annotation
from ..annotation.rows import with_word
from ..annotation.status import described
from ..messages import InputError, log
from .page_report import PageReport
from .page_tuning import PageTuning, saved
from .web import new_app

_RECHECK_EVERY = 20  # answers
_MOST_LISTED = 200
_HOW = {"label": "label", "audit": "audit", "team": "settle"}  # by the tab that an answer is given in


class Filters(BaseModel):
    word: str = ""
    label: str = ""
    source: str = ""
    doubtful: bool = False
    target: str | None = None


class Step(BaseModel):
    """What the person did, in which tab, and whether they want that tab's next row."""

    action: Literal["none", "answer", "skip", "undo", "add", "describe", "rename", "delete", "mark", "bulk"] = "none"
    tab: str = "label"
    next: bool = False
    id: int = -1
    answers: dict[str, list[Any]] = {}
    target: str | None = None
    labels: list[str] = []
    text: str = ""
    ids: list[int] = []
    filters: Filters | None = None  # in place of `ids`
    total: int = 0  # how many rows those showed
    overwrite: bool = False  # whether labelling in bulk changes people's answers
    undoes: str | None = None  # the step that the page named


class Search(BaseModel):
    word: str | None = None
    like: int | None = None
    id: int = -1


class Listing(BaseModel):
    filters: Filters = Filters()
    start: Annotated[int, Field(ge=0)] = 0
    count: Annotated[int, Field(ge=1, le=500)] = 50


class Naming(BaseModel):
    alias: str
    name: str | None


class Writing(BaseModel):
    language: Literal["zh", "en"] | None = None
    by: list[str] = []


def _in_both_languages(error: Exception) -> dict[str, object]:
    """Where there is no translation, as for a fault in the sheet's own rows, the terminal has the details."""
    if not (chinese := getattr(error, "chinese", None)):
        log.warning(str(error))
        row = re.search(r", row (\d+)", str(error))
        cause = f"表格第 {row[1]} 行有问题" if row else "文件无法读写" if isinstance(error, OSError) else "操作没有完成"
        chinese = f"{cause}，标注没有丢失。详细原因见命令行窗口。"
    return {"error": str(error), "chinese": chinese}


def private_app(page: str, token: str, **about: Any) -> FastAPI:
    """One that answers its own page alone. Only a page's address ends in a slash, and it holds no data."""
    app = new_app(page, openapi_url=None, redirect_slashes=False, **about)

    @app.middleware("http")
    async def own_page_only(request: Request, call: Callable[[Request], Awaitable[Response]]) -> Response:
        """Any site that the person has open can send requests to this machine, or point its own name at it."""
        origin = f"http://{request.url.netloc}"
        if request.url.hostname not in ("127.0.0.1", "localhost") or request.headers.get("origin", origin) != origin:
            return JSONResponse(
                {"error": "Only the labelling page itself may call this.", "chinese": "只有标注页面可以访问。"}, 403
            )
        given = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not request.scope["path"].endswith("/") and not secrets.compare_digest(given.encode(), token.encode()):
            return JSONResponse(
                {
                    "error": "Open the whole address that `bfpf annotate` printed.",
                    "chinese": "请打开 bfpf annotate 显示的完整地址。",
                },
                403,
            )
        return await call(request)

    @app.exception_handler(InputError)
    @app.exception_handler(OSError)
    async def explain(request: Request, error: Exception) -> Response:
        return JSONResponse(_in_both_languages(error), 422)

    return app


def create_app(work: Annotation, sheet: Path, model: Path, token: str) -> FastAPI:
    app = private_app("annotate", token)
    tuning = app.state.tuning = PageTuning(work, model.with_name(f"{model.name}-tuned"), _in_both_languages)
    last_saved: dict[str, object] = {}
    answered, page_report = count(1), PageReport(work)

    @app.get("/status")
    def status() -> dict[str, object]:
        reader = work.work.sheet.rows.reader
        headers = [name for name in reader.seen if name not in reader.used and name.strip()][:30]
        about = {"file": Path(reader.name).name, "headers": headers, "since": work.work.earlier is not None}
        return {
            **work.status(),
            **about,
            "written": work.written_from,
            "saved": last_saved or None,
            "tuning": tuning.status(),
        }

    @app.post("/step")
    def step(step: Step) -> dict[str, object]:
        reply = _take(work, step)
        if step.next and not reply.get("row"):
            is_due = step.action == "answer" and step.tab == "label" and not next(answered) % _RECHECK_EVERY
            rows = (
                work.audit(1)
                if step.tab == "audit"
                else (is_due and work.mistakes(wait=False)) or work.next(wait=False)
            )
            reply["row"] = rows[0] if rows else None
        return {**reply, "status": status()}

    @app.post("/marking")
    def marking(step: Step) -> int:
        """How many answers would change if a string were marked everywhere."""
        with work.work.lock:
            _, events = work.recorder.marking(work.work.target(step.target), step.text, next(iter(step.labels), None))
        return sum("answer" in event for _, event in events)

    @app.get("/groups")
    def groups() -> object:
        return work.groups()

    @app.post("/search")
    def search(search: Search) -> object:
        rows = work.search(search.word, like=search.like, count=_MOST_LISTED if search.like is None else 20)
        holding = with_word(work.work, list(work.work.sheet.records), search.word) if search.like is None else rows
        return {"rows": rows, "total": len(holding)}

    @app.post("/row")
    def row(search: Search) -> object:
        return work.rows([search.id])[0]

    @app.post("/table")
    def table(listing: Listing) -> object:
        return work.table(listing.start, listing.count, wait=False, **listing.filters.model_dump())

    @app.get("/team")
    def team() -> object:
        agreement = {target.name: work.agreement(target.name) for target in work.work.targets}
        return {"agreement": agreement, "rows": work.disagreements()[:_MOST_LISTED]}

    @app.get("/estimate")
    def estimate() -> object:
        return (figures := work.estimate(wait=False)).get("targets", {"": figures})

    @app.post("/write")
    def write(writing: Writing) -> dict[str, object]:
        work.write(sheet, wait=False, chinese=writing.language and writing.language == "zh")
        return {"estimate": work.written, "status": status()}

    @app.get("/sheet")
    def download() -> Response:
        if not work.written_from:
            raise InputError("Write the result first.", chinese="请先写出结果。")
        return Response(sheet.read_bytes(), media_type="application/octet-stream")

    @app.post("/train")
    def train() -> dict[str, object]:
        work.result(wait=False)  # The status then names the model that is saved.
        last_saved.update(saved(work.train(model, wait=False)))
        return {"status": status()}

    @app.post("/tune")
    def tune() -> dict[str, object]:
        tuning.start()
        return status()

    @app.post("/stop")
    def stop() -> dict[str, object]:
        tuning.stop()
        return status()

    @app.post("/alias")
    def alias(naming: Naming) -> object:
        page_report.set_alias(naming.alias, naming.name)
        return {}

    @app.post("/report")
    def report(writing: Writing) -> object:
        return page_report.make(writing.by, writing.language == "zh")

    return app


def _undo(work: Annotation, step: Step) -> dict[str, object]:
    """A row is asked again only in the tab that asked it, since an audit's answer is not a label's."""
    with work.work.lock:
        work.work.answers.sync()
        last = described(work.work.answers.last_step)
        if last and step.undoes not in (None, last["step"]):
            raise InputError(
                "Something else has been done since, in another window. Read what Undo now takes back.",
                chinese="另一个窗口里又有了新的操作。请看清“撤销”现在会撤销什么。",
            )
    row = work.undo()
    return {"undone": last or {}, "row": row if last and last["tab"] == step.tab else None}


def _take(work: Annotation, step: Step) -> dict[str, object]:
    if step.action == "undo":
        return _undo(work, step)
    ids = work.matching(wait=False, **step.filters.model_dump()) if step.filters else step.ids
    if step.filters and len(ids) != step.total:
        raise InputError(
            "The rows have changed since they were shown. Look at them again.",
            chinese="这些行刚刚有了变化，请再看一次。",
        )
    with work.work.lock:
        recorder, how = work.recorder, _HOW.get(step.tab, "picked")
        if step.action == "answer":
            recorder.answer(work.number(step.id), step.answers, how, step.tab)
        elif step.action == "skip":
            recorder.skip(work.number(step.id), how, step.tab)
        elif step.action == "bulk":
            return {"count": recorder.answer_many(list(map(work.number, ids)), step.answers, step.overwrite, step.tab)}
        elif step.labels:
            target = work.work.target(step.target)
            if step.action == "mark":
                return {"count": recorder.mark_everywhere(target, step.text, step.labels[0], step.tab)}
            if step.action in ("rename", "delete"):
                recorder.rename(target, step.labels[0], step.labels[-1] if step.action == "rename" else None, step.tab)
            else:
                recorder.add_labels(target, step.labels, step.text if step.action == "describe" else None, step.tab)
                return {"added": [label for name in step.labels for label in target.labels_named(name)]}
    return {}
