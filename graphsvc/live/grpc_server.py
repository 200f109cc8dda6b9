"""OTLP over gRPC. Messages stay bytes until the readers get them."""

import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from graphsvc.live.intake import RETRY_SECONDS, THREADS, Intake
from graphsvc.live.intake_requests import SIGNALS, Signal
from graphsvc.model.errors import InputError, StoreError, UsageError
from graphsvc.model.spans import OTLP

_GRACE_SECONDS = 5


@contextmanager
def serve_grpc(intake: Intake, host: str, port: int, tokens: Sequence[bytes], max_bytes: int) -> Iterator[int]:
    """Serve meanwhile, and give the port. `max_bytes` holds after decompression too."""
    options = {"grpc.max_receive_message_length": max_bytes, "grpc.so_reuseport": 0}
    with ThreadPoolExecutor(THREADS, "graphsvc-grpc") as pool:
        server = grpc.server(pool, options=list(options.items()))
        for signal in SIGNALS:
            # As a stream of one, the message is read only once the token has been checked.
            methods = {"Export": grpc.stream_unary_rpc_method_handler(partial(_export, intake, tokens, signal))}
            server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(signal.service, methods)])
        try:
            bound = server.add_insecure_port(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
        except RuntimeError:
            raise UsageError(f"can't listen for gRPC on {host} port {port}; set GRAPHSVC_GRPC_PORT") from None
        server.start()
        try:
            yield bound
        finally:
            server.stop(_GRACE_SECONDS).wait()


def _export(intake: Intake, tokens: Sequence[bytes], signal: Signal, messages: Iterator[bytes], context: Any) -> bytes:
    scheme, _, given = dict(context.invocation_metadata()).get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not any(secrets.compare_digest(given.strip().encode(), each) for each in tokens):
        message = "missing or wrong token; send the header authorization: Bearer TOKEN"
        context.abort(grpc.StatusCode.UNAUTHENTICATED, message)
    body: Any = next(messages, None)
    if body is None:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the call holds no readable message")
    try:
        accepted = intake.accept(OTLP, signal.from_protobuf, lambda: body)
        return bytes(signal.reply(accepted.rejected, accepted.reason).SerializeToString())
    except InputError as error:
        code, message = grpc.StatusCode.INVALID_ARGUMENT, str(error)
    except StoreError as error:
        code, message = grpc.StatusCode.UNAVAILABLE, str(error)
        delay = RetryInfo(retry_delay={"seconds": RETRY_SECONDS})
        status = Status(code=code.value[0], message=message)
        status.details.add().Pack(delay)
        # The specification's place for the delay, and the one where Python's exporter looks.
        places = {"grpc-status-details-bin": status, "google.rpc.retryinfo-bin": delay}
        context.set_trailing_metadata([(key, value.SerializeToString()) for key, value in places.items()])
    context.abort(code, message)
    raise AssertionError("abort raises")
