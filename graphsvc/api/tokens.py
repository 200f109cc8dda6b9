"""The Bearer tokens that requests must carry: one to read, and one to send telemetry."""

import os
import secrets
import stat
from pathlib import Path

from filelock import FileLock
from pydantic import SecretStr

from graphsvc.api.settings import Settings
from graphsvc.model.errors import UsageError
from graphsvc.private_file import write_private


def service_token(settings: Settings) -> bytes:
    return _token(settings.token, "GRAPHSVC_TOKEN", settings.token_file)


def send_tokens(settings: Settings) -> list[bytes]:
    """The tokens that may send. A GRAPHSVC_TOKEN that is set alone is the one token for everything."""
    if settings.token and not settings.send_token:
        return [service_token(settings)]
    return [_token(settings.send_token, "GRAPHSVC_SEND_TOKEN", settings.send_token_file)]


def _token(given: SecretStr | None, variable: str, file: Path) -> bytes:
    token = os.fsencode(given.get_secret_value()) if given else _kept_token(file)
    if not token.strip():
        raise UsageError(f"{variable if given else file} holds no token")
    return token.strip()


def _kept_token(file: Path) -> bytes:
    """The token in `file`, made on first use, so that clients keep working after a restart."""
    try:
        if not file.exists():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(f"{file}.lock"):
                if not file.exists():
                    write_private(file, secrets.token_urlsafe(32) + "\n")
        if os.name == "posix" and file.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            raise UsageError(f"other users have access to the token in {file}; delete it to get a new one")
        return file.read_bytes()
    except OSError as error:
        raise UsageError(f"can't keep a token in {file} ({error.strerror}); set GRAPHSVC_TOKEN") from None
