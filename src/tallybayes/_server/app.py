"""Answer the server's routes: turn requests into tasks, and errors into statuses."""

import asyncio
import json
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from starlette.exceptions import HTTPException
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from tallybayes._errors import CellError, InputError, collecting_notes, listing
from tallybayes._json import TooDeep
from tallybayes._mail.verdict import with_verdict
from tallybayes._server.fields import COUNT_RANGES, Body, page_of
from tallybayes._server.guard import Guard
from tallybayes._server.metrics import Metrics
from tallybayes._server.openapi import describe_routes
from tallybayes._server.page import document
from tallybayes._server.page.answer import answer_to
from tallybayes._server.page.form import form_of, label_named, version_of
from tallybayes._server.plain_words import problem_of
from tallybayes._server.request import MESSAGE_TYPE, Request
from tallybayes._server.responses import CLOSING, TRY_AGAIN, Response, json_response
from tallybayes._server.served import LearningModel, ServedModel, StillCounted, UnknownLesson, logger
from tallybayes._tasks.filtering import judged
from tallybayes._tasks.measures import as_count
from tallybayes._tasks.records import answers, own_id
from tallybayes._tasks.summary import ModelSummary

_REFRESH_SECONDS, _SAVE_SECONDS, _LAST_SAVE_WAIT = 0.5, 5, 20
_QUICK_BYTES = 4096  # A smaller body is answered in less time than it takes to hand it to a thread.
_CHALLENGE = {"www-authenticate": "Bearer"}
_STATUSES: dict[type, int] = {TooDeep: 400, UnknownLesson: 404, StillCounted: 409}

Handler = Callable[[Request], Awaitable[Response]]


def _noted(work: Callable[[], dict[str, Any]]) -> Response:
    """Answer with the work's result and its notes, which quote rows and so must not reach the log."""
    with collecting_notes() as notes:
        result = work()
    return json_response(result | {"notes": notes} if notes else result)


def _refusal(error: BaseException) -> Response:
    """Answer an error with its status, and with a message that says what to do."""
    if isinstance(error, HTTPException):
        return json_response({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, InputError):
        place = {"row": error.row + 1, "column": str(error.column)} if isinstance(error, CellError) else {}
        words = {"error": str(error), "problem": problem_of(error)}
        return json_response(words | place, _STATUSES.get(type(error), 422))
    if isinstance(error, asyncio.CancelledError):
        cause = "The server stopped before it could answer, and may have done what was asked."
        return json_response({"error": f"{cause} Send it again once the server is back."}, 503, TRY_AGAIN)
    if isinstance(error, OSError):
        logger.warning("%s", error)
        return json_response(
            {"error": f"{error}. Nothing was changed. Send it again once there is room."}, 507
        )
    # The error's message is left out, since it may quote a row.
    logger.error("%s in\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return json_response({"error": "The server failed on this request, and has logged where."}, 500)


def _learn(served: LearningModel, request: Request, content: bytes) -> dict[str, Any]:
    body = Body(request, content, served.model, "rows", "labels", "ids", "correct")
    rows, labels = body.rows(), body.items("labels")
    ids: Any = body.ids() if "ids" in body else [None] * len(rows)
    return {"lessons": served.learn(rows, labels, ids, body.flag("correct"))}


def _forget(served: LearningModel, request: Request, content: bytes) -> dict[str, Any]:
    body = Body(request, content, model := served.model, "rows", "labels", "ids", "restore")
    ids = body.ids() if "ids" in body else None
    if body.flag("restore") and ("rows" in body or "labels" in body):
        raise InputError('"restore" undoes lessons by their IDs. Give only "ids" beside it.')
    if body.is_message and "labels" not in body and (id := ids[0] if ids else own_id(model, body.rows()[0])):
        # A row with an ID leaves under the label that it has, so any will do here.
        served.forget_rows(body.rows(), model.labels[:1] or ["none"], [id])
    elif "rows" in body or "labels" in body:
        served.forget_rows(body.rows(), body.items("labels"), ids)
    elif ids:
        served.forget_ids(ids, body.flag("restore"))
    else:
        raise InputError('Give "ids", or "rows" and "labels".')
    return {}


def _page_of_lessons(served: LearningModel, before: int, limit: int) -> dict[str, Any]:
    served.refresh()
    lessons, key = served.lessons(before, limit)
    listed = [
        {
            "id": each.id,
            "row": json.loads(each.row),
            "label": json.loads(each.label),
            "weight": as_count(each.weight),
        }
        for each in lessons
    ]
    return {"lessons": listed, "next": key and f"/lessons?before={key}&limit={limit}"}


class Service:
    """The routes of one served model."""

    def __init__(self, served: ServedModel, guard: Guard) -> None:
        self._served, self._guard, self._metrics = served, guard, Metrics(served)
        self._writer = ThreadPoolExecutor(1, "tallybayes-writer")  # No other thread changes the model.

    def app(self) -> ASGIApp:
        """Return the application. Each endpoint answers its own errors, since middleware would slow it."""
        learn, forget = partial(self.teach, _learn), partial(self.teach, _forget)
        posts: dict[str, Handler] = {"/predict": self.predict, "/learn": learn, "/forget": forget}
        gets = {"/": self.page, "/health": self.health, "/model": self.model, "/metrics": self.metrics}
        gets |= {"/lessons": self.lessons, "/openapi.json": self.openapi}
        posts |= {"/filter": self.filter, "/page/answer": self.page_answer, "/page/label": self.page_label}
        gets |= {"/page/form": partial(self.tell, form_of), "/page/version": partial(self.tell, version_of)}
        endpoints = {
            path: self._endpoint(path, methods, handler)
            for methods, handlers in ((["POST"], posts), (["GET", "HEAD"], gets))
            for path, handler in handlers.items()
        }
        public = [path for path in endpoints if not path.startswith("/page/")]
        unknown = {"error": f"There is no such route. Use {listing(public, len(public))}."}
        lifespan = Router(lifespan=self._running).lifespan

        async def answer(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "lifespan":
                return await lifespan(scope, receive, send)
            request, endpoint = Request(scope, receive), endpoints.get(scope["path"])
            response = await endpoint(request) if endpoint else json_response(unknown, 404)
            # Closing spares the client the rest of a long body, and ends our wait for one that it holds back.
            if response.status == 413 or (response.status != 200 and b"expect" in request.headers):
                response.add_headers(CLOSING)
            await response(scope, receive, send)

        return answer

    def _endpoint(self, path: str, methods: list[str], handler: Handler) -> Handler:
        """Wrap a handler, so that its requests are guarded and timed and its errors are answered."""
        record = self._metrics.recorder(path)

        async def endpoint(request: Request) -> Response:
            start = time.perf_counter()
            try:
                self._guard.check_origin(request)
                if not (path in ("/", "/health") or self._guard.admits(request)):
                    raise HTTPException(401, "Send the token, as `Authorization: Bearer TOKEN`.", _CHALLENGE)
                if request.method not in methods:
                    raise HTTPException(405, f"Use {methods[0]} for {path}.", {"allow": ", ".join(methods)})
                response = await handler(request)
            except (Exception, asyncio.CancelledError) as error:
                response = _refusal(error)
            record(response.status, time.perf_counter() - start)
            return response

        return endpoint

    @asynccontextmanager
    async def _running(self, app: object) -> AsyncIterator[None]:
        """Follow and save the model's file while the server runs, and save it once more at the end."""

        async def repeat(work: Callable[[], None], seconds: float) -> None:
            while True:
                await asyncio.sleep(seconds)
                try:
                    await self._in_turn(work)
                except Exception as error:  # No error may end the saving for good.
                    logger.error("%s while following the model's file.", type(error).__name__)

        chores = (self._served.refresh, _REFRESH_SECONDS), (self._served.save, _SAVE_SECONDS)
        tasks = [asyncio.create_task(repeat(*chore)) for chore in chores]
        yield
        for task in tasks:
            task.cancel()
        await self._in_turn(self._served.save, _LAST_SAVE_WAIT)
        await self._in_turn(self._served.close)

    async def _in_turn(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Do some work on the writer's thread, after all that was given to it before."""
        return await asyncio.wrap_future(self._writer.submit(work, *arguments))

    def _learning(self) -> LearningModel:
        if not isinstance(self._served, LearningModel):
            raise HTTPException(403, "This server takes no corrections. Start it with --learn.")
        return self._served

    async def predict(self, request: Request) -> Response:
        content, model = await request.body(request.holds_message), self._served.model

        def predict() -> dict[str, Any]:
            body = Body(request, content, model, "rows", "for", *COUNT_RANGES)
            found = answers(model, body.rows(), body.count("top"), body.count("reasons"), label=body.argued())
            self._metrics.count(model, [each["prediction"] for each in found])
            return {"predictions": found}

        quick = len(content) < _QUICK_BYTES and not model.encoded_columns
        return _noted(predict) if quick else await asyncio.to_thread(_noted, predict)

    async def filter(self, request: Request) -> Response:
        """Answer with the message that was sent, whatever type the request gave it, and its verdict."""
        message, model = await request.body(is_message=True), self._served.model

        def marked() -> bytes:
            with collecting_notes():  # Notes quote the message, and so must not reach the log.
                prediction, verdict = judged(model, message)
            self._metrics.count(model, [prediction])
            return with_verdict(message, verdict)

        return Response(await asyncio.to_thread(marked), MESSAGE_TYPE)

    async def teach(
        self, change: Callable[[LearningModel, Request, bytes], dict[str, Any]], request: Request
    ) -> Response:
        """Learn or forget a request's rows, and answer with the model's new total."""
        served, content = self._learning(), await request.body(request.holds_message)

        def teach() -> dict[str, Any]:
            answer = change(served, request, content)
            return {"rows": as_count(served.model.rows)} | answer

        return await self._in_turn(_noted, teach)

    async def lessons(self, request: Request) -> Response:
        return await self._in_turn(_noted, partial(_page_of_lessons, self._learning(), *page_of(request)))

    async def page_answer(self, request: Request) -> Response:
        """Answer in the writer's turn, so that the whole reply is of one model, with all earlier lessons."""
        content = await request.body(is_message=False)

        def answer() -> dict[str, Any]:
            self._served.refresh()
            body = Body(request, content, model := self._served.model, "typed", "again")
            again, found = body.flag("again"), answer_to(self._served, body.texts("typed"))
            if found["verdict"] and not again:  # The page asks again by itself when the model changes.
                self._metrics.count(model, [found["verdict"]["prediction"]])
            return found

        return await self._in_turn(_noted, answer)

    async def page_label(self, request: Request) -> Response:
        name = Body(request, await request.body(is_message=False), self._served.model, "name").text("name")
        return await self.tell(lambda served: label_named(served.model, name), request)

    async def tell(self, read: Callable[[ServedModel], dict[str, Any]], request: Request) -> Response:
        """Answer with what a function reads of the model in the writer's turn, when nothing changes it."""
        return await self._in_turn(_noted, partial(read, self._served))

    async def model(self, request: Request) -> Response:
        """Summarise in the writer's turn, since a lesson waiting for so slow a reader would stall all."""
        return await self._in_turn(_noted, lambda: ModelSummary(self._served.model).to_dict())

    async def openapi(self, request: Request) -> Response:
        learning, token = isinstance(self._served, LearningModel), self._guard.token is not None
        return json_response(await asyncio.to_thread(describe_routes, self._served.model, learning, token))

    async def health(self, request: Request) -> Response:
        return json_response({"status": "ok"})

    async def metrics(self, request: Request) -> Response:
        return Response(self._metrics.text(), "text/plain; version=0.0.4; charset=utf-8")

    async def page(self, request: Request) -> Response:
        """Show the page even without the token, which it asks for. It holds nothing of the model."""
        html, policy = document()
        status, headers = (200, {}) if self._guard.admits(request) else (401, _CHALLENGE)
        headers = headers | {"content-security-policy": policy}
        return Response(html.encode(), "text/html; charset=utf-8", status, headers)
