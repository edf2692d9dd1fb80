"""The routes."""

import asyncio
import hmac
from collections.abc import Awaitable, Callable, Collection, Coroutine, Sequence
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from ..inference.model import Model
from ..messages import InputError
from ..targets.results import Prediction
from .batcher import MAX_WAITING_TEXTS, QueueFull
from .lanes import Lanes
from .protocol import MAX_BODY_BYTES, MAX_TEXTS, EntityGroup, LabelScore, Parameters, Query, answer, with_targets
from .web import KnownHostsOnly, explained, new_app

_BODY_SECONDS = 30
_CUT = "BFPF-Cut"  # This header lists the places, from 0, of the texts that were too long to read whole.
_TEACHER = "BFPF-Teacher"  # Likewise, those that the teacher answered.
_MODEL = "BFPF-Model"
_ERRORS = {
    401: "The API key is missing or wrong.",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes. Send fewer or shorter texts.",
    422: f"The body is not a valid request, or has over {MAX_TEXTS:,} texts.",
    429: "Too many texts are waiting. Try again in a moment.",
}


def create_app(
    model: Model,
    key: str | None = None,
    origins: Sequence[str] = (),
    hosts: Collection[str] | None = (),
    ask_teacher: float = 0.0,
) -> FastAPI:
    """`hosts` are the names that it answers to, besides `localhost` and IP addresses. `None` is any name."""
    identity = model.id + f"+{ask_teacher:g}" * bool(ask_teacher)
    app = new_app("predict", title="BFPF", version=version("bfpf"))
    app.add_middleware(_PostedDirectly, route=lambda request: predict(request))
    if hosts is not None:
        app.add_middleware(KnownHostsOnly, hosts=hosts)
    if origins:
        allowed = [origin.rstrip("/") for origin in origins]
        app.add_middleware(
            CORSMiddleware,
            allow_origins=allowed,
            allow_methods=["GET", "HEAD", "POST"],
            allow_headers=["*"],
            expose_headers=[_CUT, _MODEL, _TEACHER, "Retry-After"],
        )
    backend, is_named = model.backend, bool(model.targets[0].name)
    is_tagger = bool(backend.transitions) and not is_named
    lanes = Lanes(model, ask_teacher)
    function = None if is_named else {"several": "sigmoid", "regression": "none"}.get(model.targets[0].kind, "softmax")

    def authorise(request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if key and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode("latin-1"), key.encode())
        ):
            message = "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    @app.post(
        "/",
        response_model=None
        if is_named
        else list[EntityGroup] | list[list[EntityGroup]]
        if is_tagger
        else list[list[LabelScore]],
        responses={status: {"description": text} for status, text in _ERRORS.items()},
        openapi_extra={"requestBody": {"required": True, "content": {"application/json": {"schema": _schema(Query)}}}},
    )
    async def predict(request: Request) -> Response:
        """Answers for one text, a pair, or a list of either. Offsets count Unicode characters."""
        authorise(request)
        try:
            query = Query.model_validate_json(await _body(request))
            parameters = query.parameters or Parameters()
            if parameters.function_to_apply not in (None, function):
                raise InputError(f"This model's function_to_apply is {function}.")
            texts = query.texts(backend.needs_pair)
            work = lanes.predict(texts, parameters.explain and not is_tagger)
            results = await _unless_the_client_leaves(request, work)
        except ValidationError as error:
            raise HTTPException(422, _first_problem(error)) from None
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        except QueueFull:
            raise HTTPException(429, _ERRORS[429], {"Retry-After": "1"}) from None
        answers = [(with_targets if is_named else answer)(result, parameters) for result in results]
        marked = {
            _CUT: ["cut" in result for result in results],
            _TEACHER: [result.get("source") == "teacher" for result in results],
        }
        headers = {
            name: ",".join(str(place) for place, mark in enumerate(marks) if mark)
            for name, marks in marked.items()
            if any(marks)
        }
        body = answers[0] if (is_tagger or is_named) and not isinstance(query.inputs, list) else answers
        return JSONResponse(body, headers={_MODEL: identity, **headers})

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/info")
    async def info(request: Request) -> dict[str, object]:
        authorise(request)
        return {
            "model": identity,
            "task": "targets" if is_named else "token-classification" if is_tagger else "text-classification",
            "labels": list(dict.fromkeys(label for column in model.result_columns for label in column.labels)),
            "multi_label": function == "sigmoid",
            "targets": [
                {"name": column.name, "kind": column.kind, "labels": column.labels} for column in model.result_columns
            ],
            "pairs": backend.needs_pair,
            "max_length": backend.max_length,
            "limits": {"body_bytes": MAX_BODY_BYTES, "texts": MAX_TEXTS, "waiting_texts": MAX_WAITING_TEXTS},
            "version": app.version,
        }

    return app


class _PostedDirectly:
    """Calls the route of `POST /` itself. FastAPI's routing and dependencies would cost a fifth of the speed."""

    def __init__(self, app: ASGIApp, route: Callable[[Request], Awaitable[Response]]) -> None:
        self._app, self._route = app, route

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (scope.get("method"), scope.get("path")) != ("POST", "/"):
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            response = await self._route(request)
        except HTTPException as error:
            response = await explained(request, error)
        await response(scope, receive, send)


async def _unless_the_client_leaves(
    request: Request, work: Coroutine[None, None, list[Prediction]]
) -> list[Prediction]:
    """Once the body has been read, the only message left to receive is that of a closed connection."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise HTTPException(408, "The client has left.")
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


async def _body(request: Request) -> bytes:
    """FastAPI's own parsing would read a body of any size first."""
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise HTTPException(413, _ERRORS[413])
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise HTTPException(413, _ERRORS[413])
    except (ClientDisconnect, TimeoutError):
        raise HTTPException(408, "The body did not arrive whole.") from None
    return bytes(body)


def _first_problem(error: ValidationError) -> str:
    problems = error.errors(include_input=False)
    if any(problem["type"] == "too_long" and len(problem["loc"]) == 2 for problem in problems):
        return f"`inputs` has over {MAX_TEXTS:,} texts. Send fewer at a time."
    place = problems[0]["loc"][:2]
    if place[:1] == ("inputs",):
        return '`inputs` must be a text, {"text": "…", "text_pair": "…"}, or a list of those.'
    return f"{'.'.join(map(str, place)) or 'The body'}: {problems[0]['msg']}."


def _schema(model: type[Query]) -> object:
    """The model's JSON schema with its definitions written in place, since it is not among the app's components."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs")

    def inlined(part: object) -> object:
        if isinstance(part, dict):
            schema_part = definitions[part["$ref"].rpartition("/")[2]] if "$ref" in part else part
            return {name: inlined(value) for name, value in schema_part.items()}
        return list(map(inlined, part)) if isinstance(part, list) else part

    return inlined(schema)
