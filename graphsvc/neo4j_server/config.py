"""What Neo4j reads when it boots: its settings, its first password and its Java options."""

import hashlib
import secrets
from pathlib import Path

from graphsvc.neo4j_server.home import HOST, USERNAME, State
from graphsvc.private_file import write_private

# Community edition has no roles, so the server itself must refuse what no query should do.
# docker-compose.yml has the same settings.
GUARDS = {
    "dbms.usage_report.enabled": "false",
    "server.http.enabled": "false",
    "dbms.security.allow_csv_import_from_file_urls": "false",
    "internal.dbms.cypher_ip_blocklist": "0.0.0.0/0,::/0",  # LOAD CSV from any URL
    "db.transaction.timeout": "10m",  # a backstop: far more than a batch of a bulk write takes
}
HASH_ITERATIONS = 1024  # Neo4j's own


def write_settings(home: Path, port: int, heap_mb: int) -> None:
    settings = GUARDS | {
        "server.default_listen_address": HOST,
        "server.bolt.listen_address": f"{HOST}:{port}",
        "server.bolt.advertised_address": f"{HOST}:{port}",  # where neo4j:// routing sends clients
        "server.bolt.telemetry.enabled": "false",
        "server.memory.pagecache.size": f"{heap_mb}m",  # the default is half of the machine's memory
        "db.memory.transaction.max": f"{heap_mb // 2}m",
        # By default each database reserves 256 MB of log at once, and keeps 2 GB that only a cluster or backup reads.
        "db.tx_log.preallocate": "false",
        "db.tx_log.rotation.retention_policy": "keep_none",
    }
    lines = ["# graphsvc rewrites this file at every start.", *(f"{name}={value}" for name, value in settings.items())]
    (home / "conf").mkdir(exist_ok=True)
    (home / "conf" / "neo4j.conf").write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_initial_password(home: Path, state: State) -> None:
    """Write the file that `neo4j-admin dbms set-initial-password` would, without the seconds that a second JVM takes.

    Neo4j reads it on its first boot only.
    """
    salt = secrets.token_bytes(32)
    digest = salt + state.password.encode()
    for _ in range(HASH_ITERATIONS):
        digest = hashlib.sha256(digest).digest()
    (home / "data").mkdir(mode=0o700, exist_ok=True)
    (home / "data" / "dbms").mkdir(exist_ok=True)
    entry = f"{USERNAME}:SHA-256,{digest.hex()},{salt.hex()},{HASH_ITERATIONS}:\n"
    write_private(home / "data" / "dbms" / "auth.ini", entry)


def java_options(heap_mb: int) -> list[str]:
    return [
        f"-Xmx{heap_mb}m",
        "-XX:+UseParallelGC",  # bulk loads want throughput more than short pauses
        "-XX:+ExitOnOutOfMemoryError",
        "-Djava.awt.headless=true",
        *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.nio", "java.io", "sun.nio.ch")),
    ]
