"""The server's routes, which turn requests into tasks and errors into statuses."""

import asyncio
import json
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import prometheus_client as prometheus
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router

from tallybayes._errors import CellError, InputError, collecting_notes, listing
from tallybayes._limits import CLASSES
from tallybayes._server import page
from tallybayes._server.bodies import REASONS, Body
from tallybayes._server.guard import Guard, body_of
from tallybayes._server.openapi import describe
from tallybayes._server.served import LearningModel, ServedModel, StillCounted, UnknownLesson, log
from tallybayes._tasks.records import answers
from tallybayes._tasks.summary import ModelSummary

REFRESH_SECONDS, SAVE_SECONDS, LAST_SAVE_WAIT = 0.5, 5, 20
_QUICK_BYTES = 4096  # a smaller body is answered in less time than it takes to hand it to a thread
_HEADERS = {"x-content-type-options": "nosniff", "cache-control": "no-store"}
_CHALLENGE = {"www-authenticate": "Bearer"}
_STATUSES: dict[type, int] = {UnknownLesson: 404, StillCounted: 409}
_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)

Handler = Callable[[Request], Awaitable[Response]]


def _json(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(json.dumps(content), status, _HEADERS | (headers or {}), "application/json")


def _noted(work: Callable[[], dict[str, Any]]) -> Response:
    """Answer with the work's result and its notes, which quote rows and so must not reach the log."""
    with collecting_notes() as notes:
        result = work()
    return _json(result | {"notes": notes} if notes else result)


def _refusal(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        closing = {"connection": "close"} if error.status_code == 413 else {}
        return _json({"error": error.detail}, error.status_code, {**(error.headers or {}), **closing})
    if isinstance(error, InputError):
        place = {"row": error.row + 1, "column": str(error.column)} if isinstance(error, CellError) else {}
        return _json({"error": str(error), **place}, _STATUSES.get(type(error), 422))
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    if isinstance(error, OSError):
        log.warning("%s", error)
        return _json({"error": f"{error}. Nothing was changed. Send it again once there is room."}, 507)
    # Without the error's message, which may quote a row.
    log.error("%s in\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return _json({"error": "The server failed on this request, and has logged where."}, 500)


class Service:
    def __init__(self, served: ServedModel, guard: Guard) -> None:
        self._served, self._guard = served, guard
        self._writer = ThreadPoolExecutor(1, "tallybayes-writer")  # the one thread that changes the model
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        options: dict[str, Any] = {"namespace": "tallybayes", "registry": registry}
        self._requests = prometheus.Counter("requests", "Requests answered.", ["route", "status"], **options)
        self._seconds = prometheus.Histogram(
            "request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, **options
        )
        self._predicted = prometheus.Counter("predicted_rows", "Rows classified.", **options)
        prometheus.Gauge("model_rows", "Rows that the model has learned.", **options).set_function(self._rows)
        damaged = prometheus.Gauge("model_file_damaged", "1 while the model's file does not open.", **options)
        damaged.set_function(lambda: served.damaged)

    def app(self) -> Router:
        """Return a bare router, since each endpoint answers its own errors, and middleware would slow it."""
        posts = {"/predict": self.predict, "/learn": self.learn, "/forget": self.forget}
        gets = {"/": self.page, "/health": self.health, "/model": self.model, "/metrics": self.metrics}
        posts["/page/evidence"], gets["/openapi.json"] = self.evidence, self.openapi
        routes = [
            Route(path, self._endpoint(path, method, handler), methods=["GET", "POST"])
            for method, handlers in (("POST", posts), ("GET", gets))
            for path, handler in handlers.items()
        ]
        unknown = _json({"error": f"There is no such route. Use {listing([*posts, *gets], 9)}."}, 404)
        # A redirection would repeat a Host that has not been checked.
        return Router(routes, redirect_slashes=False, default=unknown, lifespan=self._running)

    def _endpoint(self, path: str, method: str, handler: Handler) -> Handler:
        seconds, done = self._seconds.labels(path), self._requests.labels(path, 200)

        async def endpoint(request: Request) -> Response:
            start = time.perf_counter()
            try:
                self._guard.check_origin(request)
                if not (path in ("/", "/health") or self._guard.admits(request)):
                    raise HTTPException(401, "Send the token, as `Authorization: Bearer TOKEN`.", _CHALLENGE)
                if (request.method == "POST") != (method == "POST"):
                    raise HTTPException(405, f"Use {method} for {path}.", {"allow": method})
                response = await handler(request)
            except Exception as error:
                response = _refusal(error)
            (done if response.status_code == 200 else self._requests.labels(path, response.status_code)).inc()
            seconds.observe(time.perf_counter() - start)
            return response

        return endpoint

    @asynccontextmanager
    async def _running(self, app: Router) -> AsyncIterator[None]:
        async def repeat(work: Callable[[], None], seconds: float) -> None:
            while True:
                await asyncio.sleep(seconds)
                try:
                    await self._in_turn(work)
                except Exception as error:  # which must not end the saving for good
                    log.error("%s while following the model's file.", type(error).__name__)

        chores = (self._served.refresh, REFRESH_SECONDS), (self._served.save, SAVE_SECONDS)
        tasks = [asyncio.create_task(repeat(*chore)) for chore in chores]
        yield
        for task in tasks:
            task.cancel()
        await self._in_turn(partial(self._served.save, LAST_SAVE_WAIT))
        await self._in_turn(self._served.close)

    async def _in_turn(self, work: Callable[[], Any]) -> Any:
        return await asyncio.wrap_future(self._writer.submit(work))

    def _rows(self) -> float:
        return int(rows) if (rows := self._served.model.rows) == int(rows) else rows

    async def predict(self, request: Request) -> Response:
        content, model = await body_of(request), self._served.model

        def predict() -> dict[str, Any]:
            body = Body(content, "rows", "top", "reasons")
            found = answers(
                model, body.rows(model), body.count("top", 1, CLASSES), body.count("reasons", 0, REASONS)
            )
            self._predicted.inc(len(found))
            return {"predictions": found}

        return _noted(predict) if len(content) < _QUICK_BYTES else await asyncio.to_thread(_noted, predict)

    async def _teach(self, request: Request, change: Callable[[LearningModel, Body], None]) -> Response:
        if not isinstance(served := self._served, LearningModel):
            raise HTTPException(403, "This server takes no corrections. Start it with --learn.")
        content = await body_of(request)

        def teach() -> dict[str, Any]:
            change(served, Body(content, "rows", "labels", "ids"))
            return {"rows": self._rows()}

        return await self._in_turn(partial(_noted, teach))

    async def learn(self, request: Request) -> Response:
        def learn(served: LearningModel, body: Body) -> None:
            rows = body.rows(served.model)
            served.learn(
                rows, body.items("labels", rows), body.ids(rows) if "ids" in body else [None] * len(rows)
            )

        return await self._teach(request, learn)

    async def forget(self, request: Request) -> Response:
        def forget(served: LearningModel, body: Body) -> None:
            if ("ids" in body) == ("rows" in body or "labels" in body):
                raise InputError('Give either "ids", or "rows" and "labels".')
            if "ids" in body:
                served.forget_ids(body.ids())
            else:
                served.forget_rows(rows := body.rows(served.model), body.items("labels", rows))

        return await self._teach(request, forget)

    async def evidence(self, request: Request) -> Response:
        model = self._served.model
        row = Body(await body_of(request), "rows").rows(model)[0]
        return await asyncio.to_thread(_noted, lambda: {"html": page.evidence(model, row)})

    async def model(self, request: Request) -> Response:
        """Summarise in the writer's turn, since a lesson waiting for so slow a reader would stall all."""
        return await self._in_turn(partial(_noted, lambda: ModelSummary(self._served.model).to_dict()))

    async def openapi(self, request: Request) -> Response:
        learning, token = isinstance(self._served, LearningModel), self._guard.token is not None
        return _json(await asyncio.to_thread(describe, self._served.model, learning, token))

    async def health(self, request: Request) -> Response:
        return _json({"status": "ok"})

    async def metrics(self, request: Request) -> Response:
        return Response(
            prometheus.generate_latest(self._registry), 200, _HEADERS, "text/plain; version=0.0.4"
        )

    async def page(self, request: Request) -> Response:
        """Show the page even without the token, which it asks for. It holds nothing of the model."""
        html, policy = page.document()
        headers = _HEADERS | {"content-security-policy": policy}
        status, more = (200, {}) if self._guard.admits(request) else (401, _CHALLENGE)
        return Response(html, status, headers | more, "text/html")
