"""The routes of the labelling page. Each is a thin call of `Annotation`."""

import secrets
import shlex
import threading
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Literal

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from ..annotation.annotation import Annotation
from ..messages import InputError, log, progress_of
from .web import new_app

_RECHECK_EVERY = 20  # answers


class Step(BaseModel):
    """What the person did, and which kind of row they want next."""

    action: Literal["none", "answer", "skip", "undo", "add", "rename"] = "none"
    id: int = -1
    labels: list[str] = []
    mode: Literal["label", "audit", "none"] = "none"


class Search(BaseModel):
    word: str | None = None
    like: int | None = None


class _Training:
    def __init__(self, work: Annotation, out: Path) -> None:
        self._work, self._out = work, out
        self._thread: threading.Thread | None = None
        self._ending: dict[str, object] = {}

    def start(self) -> None:
        if not (self._thread and self._thread.is_alive()):
            self._thread, self._ending = threading.Thread(target=self._run, daemon=True), {}
            self._thread.start()

    def _run(self) -> None:
        try:
            model = self._work.train(self._out)
            if find_spec("onnx") and find_spec("onnxruntime"):
                from ..exporting.onnx import export

                export(self._out, model := model.with_name(f"{model.name}-int8"))
            self._ending = {"command": f"bfpf serve {shlex.quote(str(model))}"}
        except Exception as error:  # It is shown on the page, and the answers are unharmed.
            log.warning(f"Training failed: {error}")
            self._ending = {"error": str(error)}

    def status(self) -> dict[str, object] | None:
        if not self._thread:
            return None
        stage, done = progress_of(self._thread.ident) or ("", 0.0)
        return self._ending or {"stage": stage, "done": done}


def create_app(work: Annotation, sheet: Path, model: Path, token: str) -> FastAPI:
    app, training = new_app("annotate", openapi_url=None), _Training(work, model)
    answered = count(1)

    @app.middleware("http")
    async def own_page_only(request: Request, call: Callable[[Request], Awaitable[Response]]) -> Response:
        """Any site that the person has open can send requests to this machine, or point its own name at it."""
        own = f"http://{request.url.netloc}"
        if request.url.hostname not in ("127.0.0.1", "localhost") or request.headers.get("origin", own) != own:
            return JSONResponse({"error": "Only the labelling page itself may call this."}, 403)
        given = request.headers.get("authorization", "").removeprefix("Bearer ")
        if request.url.path != "/" and not secrets.compare_digest(given.encode(), token.encode()):
            return JSONResponse({"error": "Open the whole address that `bfpf annotate` printed."}, 403)
        return await call(request)

    @app.exception_handler(InputError)
    async def explain(request: Request, error: InputError) -> Response:
        return JSONResponse({"error": str(error)}, 422)

    @app.get("/status")
    def status() -> dict[str, object]:
        return {**work.status(), "training": training.status()}

    @app.post("/step")
    def step(step: Step) -> dict[str, object]:
        rows = []
        if step.action == "answer":
            work.answer(step.id, step.labels)
            if step.mode == "label" and not next(answered) % _RECHECK_EVERY:
                rows = work.mistakes(wait=False)
        elif step.action == "skip":
            work.skip(step.id)
        elif step.action == "undo":
            rows = [row] if (row := work.undo()) else []
        elif step.action == "add":
            for name in step.labels:
                work.add_label(name)
        elif step.action == "rename" and len(step.labels) == 2:
            work.rename(*step.labels)
        if not rows and step.mode != "none":
            rows = work.audit(1) if step.mode == "audit" else work.next(wait=False)
        return {"row": rows[0] if rows else None, "status": status()}

    @app.get("/groups")
    def groups() -> object:
        return work.groups()

    @app.post("/search")
    def search(search: Search) -> object:
        return work.search(search.word, like=search.like)

    @app.get("/estimate")
    def estimate() -> object:
        return work.estimate()

    @app.post("/write")
    def write() -> dict[str, str]:
        return {"file": str(work.write(sheet, wait=False).resolve())}

    @app.post("/train")
    def train() -> dict[str, object]:
        training.start()
        return status()

    return app
