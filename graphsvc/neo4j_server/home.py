"""A private server's folder: where it is, and the port, password and process saved in it."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from graphsvc.model.errors import StoreError
from graphsvc.private_file import write_private

HOME_VARIABLE = "GRAPHSVC_NEO4J_HOME"
HOST = "127.0.0.1"
USERNAME = "neo4j"
STATE_FILE = "server.json"
STATE_VERSION = 1


@dataclass(frozen=True)
class Credentials:
    uri: str
    username: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class State:
    port: int
    password: str = field(repr=False)
    pid: int | None = None  # of the last start; the process may be gone, and its number reused
    version: int = STATE_VERSION

    @property
    def credentials(self) -> Credentials:
        return Credentials(f"bolt://{HOST}:{self.port}", USERNAME, self.password)


def default_home() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or platformdirs.user_data_path("graphsvc") / "neo4j").expanduser()


def read_state(home: Path) -> State | None:
    file = home / STATE_FILE
    try:
        saved = json.loads(file.read_bytes())
        if saved["version"] > STATE_VERSION:  # first, as a later format may have other fields
            raise StoreError(
                f"{file} has format version {saved['version']}, which needs a newer graphsvc than this one"
            )
        return State(**saved)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise StoreError(f"can't read {file}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise StoreError(f"{file} is damaged; it should hold the private Neo4j's port and password") from None


def write_state(home: Path, state: State) -> None:
    write_private(home / STATE_FILE, json.dumps(asdict(state), indent=2) + "\n")


def saved_credentials(uri: str) -> Credentials | None:
    """The login for `uri`, if that is the address of the private server in the default home."""
    try:
        address = urlsplit(uri)
        port = address.port
    except ValueError:
        return None
    state = read_state(default_home()) if address.hostname in (HOST, "localhost") else None
    return Credentials(uri, USERNAME, state.password) if state and state.port == port else None
