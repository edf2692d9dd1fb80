"""The routes of the page that asks for a sheet and for what to find out, and then opens the labelling page."""

import secrets
import tempfile
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from ..annotation.annotation import Annotation
from ..annotation.preview import preview
from ..annotation.project import MOST_BYTES, Choices, Project, require_small
from ..data.labels.words import split_names
from ..data.options import ReadOptions
from ..reporting.report import report
from .annotate_app import Writing, create_app, private_app


class Looking(BaseModel):
    id: str
    sheet: str | None = None
    encoding: str | None = None


class Opening(Looking):
    text: list[str]
    date: str | None = None
    stars: str | None = None
    targets: list[Annotated[str, Field(pattern=r":\w+$")]]
    classes: list[str] = []  # as they were typed, for each target

    def choices(self) -> Choices:
        return Choices(**self.model_dump(exclude={"classes"}))  # type: ignore[typeddict-item]


@dataclass
class _Opened:
    """Its address is its own, so that a window which still shows another sheet cannot answer this one's rows."""

    address: str
    choices: Choices
    work: Annotation
    app: FastAPI


def _close(opened: list[_Opened]) -> None:
    while opened:
        (own := opened.pop()).app.state.tuning.stop()
        own.work.close()


def create_start_app(project: Project, given: str | None, token: str, options: dict[str, Any]) -> FastAPI:
    """`given` is the id of a sheet that the command named, and `options` are further ones of `Annotation`."""
    opened: list[_Opened] = []
    lock = threading.Lock()

    @asynccontextmanager
    async def closing(app: FastAPI) -> AsyncIterator[None]:
        yield
        _close(opened)

    app = private_app("start", token, lifespan=closing)

    @app.get("/project")
    def state() -> dict[str, object]:
        sheets = [{**own, "name": project.file(own["id"]).name} for own in project.sheets()]
        return {"folder": str(project.folder), "sheets": sheets, "given": given, "most_bytes": MOST_BYTES}

    @app.post("/upload")
    async def upload(request: Request, name: str) -> dict[str, str]:
        require_small(int(request.headers.get("content-length", 0)))
        with project.receiving() as content:
            async for chunk in request.stream():
                content.write(chunk)
                require_small(content.tell())
            return {"id": await run_in_threadpool(project.keep, content, name)}

    @app.post("/look")
    def look(looking: Looking) -> object:
        """The columns of the sheet itself, or else of the latest, are tried first."""
        sheets, file = project.sheets(), project.file(looking.id)
        known = next((own for own in [*(own for own in sheets if own["id"] == looking.id), *sheets[-1:]]), None)
        reading = ReadOptions(
            ",".join(known["text"]) if known else None, encoding=looking.encoding, sheet=looking.sheet, required=()
        )
        return {**preview(file, reading), "name": file.name, "known": known}

    @app.post("/forget")
    def forget(looking: Looking) -> dict[str, object]:
        with lock:
            project.forget(looking.id)
            _close(opened)
        return state()

    @app.post("/code")
    def code(opening: Opening) -> object:
        return project.as_code(opening.choices())

    @app.post("/open")
    def open_sheet(opening: Opening) -> dict[str, str]:
        choices, classes = opening.choices(), list(map(split_names, opening.classes))
        with lock:
            if not opened or opened[0].choices != choices or any(classes):
                work, id = project.open(choices, classes, **options), choices["id"]
                page = create_app(work, project.result(id), project.folder / "models" / id, token)
                _close(opened)
                opened.append(_Opened(secrets.token_hex(4), choices, work, page))
            return {"address": f"work/{opened[0].address}/"}

    @app.post("/history")
    def history(writing: Writing) -> object:
        """The report on all the sheets, by the model of the one that is open."""
        with lock:
            [own], sheets = opened, project.sheets()
            dates, ids = {sheet["date"] for sheet in sheets}, [sheet["id"] for sheet in sheets]
            by = [name for name in writing.by if len(dates) == 1 or name not in dates]
            with tempfile.TemporaryDirectory(dir=project.folder) as scratch:
                report(
                    own.work.train(Path(scratch, "model"), wait=False),
                    [project.comparable(sheet, own.choices) for sheet in sheets],
                    text_column=",".join(own.choices["text"]),
                    by=by,
                    reviewed=project.answered(ids, own.choices["targets"]),
                    html=(page := Path(scratch, "report.html")),
                    language=writing.language,
                )
                return {"html": page.read_text(encoding="utf-8")}

    async def labelling(scope: Scope, receive: Receive, send: Send) -> None:
        apps = {own.address: own.app for own in opened}
        message = {
            "error": "Another window has opened a sheet since. Your answers are saved. Reload this page.",
            "chinese": "另一个窗口重新打开了表格。标注都已保存，请刷新页面。",
        }
        gone = RedirectResponse("/") if scope["path"].endswith("/") else JSONResponse(message, 409)
        await apps.get(scope["path_params"]["address"], gone)(scope, receive, send)

    app.mount("/work/{address}", labelling)
    return app
