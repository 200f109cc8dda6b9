"""Intake over HTTP: OTLP, Zipkin and PROV. A success reply means that the data is durable."""

import gzip
import io
import logging
import zlib
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from typing import Any

import anyio
from fastapi import APIRouter, FastAPI, Request, Response
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from graphsvc.live import intake_requests
from graphsvc.live.decoders import Decode, Prepared
from graphsvc.live.inbox import BusyError
from graphsvc.live.intake import RETRY_SECONDS, THREADS, Intake
from graphsvc.live.intake_requests import SIGNALS, Signal
from graphsvc.model.errors import InputError, StoreError, UsageError
from graphsvc.model.spans import OTLP, ZIPKIN

PROTOBUF, JSON = "application/x-protobuf", "application/json"
HELD_BODIES = 4  # the bodies in memory may add up to this many of the largest size
_RETRY = {"Retry-After": str(RETRY_SECONDS)}

log = logging.getLogger("graphsvc")


class Receiver:
    """Reads bodies within a budget of memory, and hands them over on threads that no query can occupy."""

    def __init__(self, intake: Intake, max_bytes: int) -> None:
        self._intake, self._max_bytes = intake, max_bytes
        self._threads = anyio.CapacityLimiter(THREADS)
        self._held = 0

    async def receive(self, request: Request, source: str, decode: Decode) -> Prepared:
        encoding = request.headers.get("content-encoding", "").strip().lower()
        if encoding not in ("", "identity", "none", "gzip", "deflate"):
            raise HTTPException(415, "Content-Encoding must be gzip or deflate, or absent")
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                self._held += len(chunk)
                if self._held > HELD_BODIES * self._max_bytes:
                    self._intake.count("refused_requests")
                    raise BusyError("too many requests are being received at once")
            return await anyio.to_thread.run_sync(
                self._intake.accept, source, decode, lambda: self._inflate(body, encoding), limiter=self._threads
            )
        except StoreError as error:
            raise HTTPException(429 if isinstance(error, BusyError) else 503, str(error), _RETRY) from None
        except (InputError, ClientDisconnect) as error:
            raise HTTPException(400, str(error)) from None
        finally:
            self._held -= len(body)

    def _inflate(self, body: bytearray, encoding: str) -> bytes:
        try:
            if encoding == "gzip":
                content = gzip.GzipFile(fileobj=io.BytesIO(body)).read(self._max_bytes + 1)
            elif encoding == "deflate":
                content = (stream := zlib.decompressobj()).decompress(body, self._max_bytes + 1)
                if not stream.eof and len(content) <= self._max_bytes:
                    raise EOFError("it is cut short")
            else:
                content = bytes(body)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"the request: malformed {encoding} data: {error}") from None
        if len(content) > self._max_bytes:
            limit = f"{self._max_bytes:,} bytes (GRAPHSVC_MAX_INTAKE_BYTES)"
            raise HTTPException(413, f"decompressed, the body is over {limit}")
        return content


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    state, settings = app.state, app.state.settings
    with ExitStack() as stack:
        state.intake = stack.enter_context(Intake(state.graph.store, settings.max_queue_bytes))
        state.receiver = Receiver(state.intake, settings.max_intake_bytes)
        if settings.grpc_port is not None:
            from graphsvc.live.grpc_server import serve_grpc

            server = serve_grpc(
                state.intake, settings.host, settings.grpc_port, state.send_tokens, settings.max_intake_bytes
            )
            try:
                stack.enter_context(server)
            except UsageError as error:  # a collector on this machine often has the port, and sends by HTTP
                log.warning("%s", error)
        yield


router = APIRouter(tags=["intake"], lifespan=lifespan)


def _documented(*media_types: str) -> dict[str, Any]:
    """The body and the refusals, for OpenAPI."""
    schemas = {kind: {"schema": {} if kind == JSON else {"type": "string", "format": "binary"}} for kind in media_types}
    refusals = {
        400: "The body is malformed. Don't send it again.",
        413: "The body is too large.",
        415: "The body's type or encoding is not supported.",
        429: "The inbox is full. Send again after Retry-After.",
        503: "The disk can't be written. Send again after Retry-After.",
    }
    responses = {status: {"description": text} for status, text in refusals.items()}
    return {"responses": responses, "openapi_extra": {"requestBody": {"required": True, "content": schemas}}}


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _reply(request: Request, message: Message, status: int = 200, headers: Any = None) -> Response:
    if _media_type(request) == JSON:
        return Response(MessageToJson(message, indent=None), status, headers, JSON)
    return Response(message.SerializeToString(), status, headers, PROTOBUF)


def otlp_refusal(request: Request, refusal: HTTPException) -> Response:
    """OTLP wants a `Status`, encoded as the request was."""
    return _reply(request, Status(message=refusal.detail), refusal.status_code, refusal.headers)


def _add_otlp_route(signal: Signal) -> None:
    decoders = {PROTOBUF: signal.from_protobuf, JSON: signal.from_json}

    @router.post(f"/v1/{signal.name}", name=f"send_{signal.name}", **_documented(*decoders))
    async def send(request: Request) -> Response:
        """An OTLP export request. The reply's `partial_success` counts the records that were unusable."""
        try:
            if (decode := decoders.get(_media_type(request))) is None:
                raise HTTPException(415, f"Content-Type must be {PROTOBUF} or {JSON}")
            accepted = await request.app.state.receiver.receive(request, OTLP, decode)
            return _reply(request, signal.reply(accepted.rejected, accepted.reason))
        except HTTPException as refusal:
            return otlp_refusal(request, refusal)


for _signal in SIGNALS:
    _add_otlp_route(_signal)


@router.post("/api/v2/spans", status_code=202, response_class=Response, **_documented(JSON))
async def send_zipkin(request: Request) -> None:
    """A list of Zipkin v2 spans."""
    if _media_type(request) in (PROTOBUF, "application/x-thrift"):
        raise HTTPException(415, "send Zipkin spans as JSON")
    await request.app.state.receiver.receive(request, ZIPKIN, intake_requests.from_zipkin)


@router.post("/prov", status_code=202, response_class=Response, **_documented(JSON, "application/octet-stream"))
async def send_prov(request: Request) -> None:
    """A PROV document in any syntax that `graphsvc load` reads, which is found from the content."""
    await request.app.state.receiver.receive(request, "upload", intake_requests.from_prov)
