"""`graphsvc serve` as a real process."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import psutil

from graphsvc.api import Settings, ports
from graphsvc.live.jobs import INTERRUPTED, Jobs


@contextmanager
def serving(store, token_file):
    environment = os.environ | {"GRAPHSVC_TOKEN": "", "GRAPHSVC_SEND_TOKEN": "", "GRAPHSVC_TOKEN_FILE": str(token_file)}
    command = [sys.executable, "-m", "graphsvc", "serve", "--port", "0", "--no-watch", "--store", store]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while not (line := server.stderr.readline()).startswith("Serving on http://127.0.0.1:"):
                assert line, said
                said += line
            with httpx.Client(base_url=line.split()[-1], timeout=120, trust_env=False) as client:
                yield server, client, said
        finally:
            server.terminate()


def test_it_answers_as_the_command_does(cli, store, shop_run, tmp_path):
    cli("load", shop_run.traces, "--store", store)
    window = {key: shop_run.injections[0].to_dict()[key] for key in ("start", "end")}
    expected = json.loads(
        cli("diagnose", "--from", window["start"], "--to", window["end"], "--json", "--store", store).out
    )
    assert expected["incidents"]

    token_file = tmp_path / "token"
    with serving(store, token_file) as (server, client, said), ThreadPoolExecutor(3) as pool:
        assert f"Token: in {token_file}\nSending token: in {tmp_path / 'send-token'}\n" in said
        assert "gRPC" in said
        assert client.get("/health").status_code == 200
        assert client.post("/rca").status_code == 401
        client.headers["Authorization"] = f"Bearer {token_file.read_text().strip()}"
        assert list(pool.map(lambda _: client.post("/rca", json=window).json(), range(3))) == [expected] * 3
        assert client.post("/rca", content=[b" " * 600_000] * 2).status_code == 413
        assert "Span" in cli("status", "--store", store).out  # an idle service doesn't keep the store to itself
        server.terminate()
        assert [line for line in server.stderr if "no trained model" not in line] == []
    assert server.returncode == 0


def test_it_outlives_a_crash_and_leaves_nothing_behind(tmp_path):
    with serving(tmp_path / "store", tmp_path / "token") as (server, client, said):
        supervisor = psutil.Process(server.pid)
        [child] = [each for each in supervisor.children() if "--multiprocessing-fork" in each.cmdline()]
        child.kill()
        assert "starting it again" in server.stderr.readline()
        assert client.get("/ready").status_code == 200
        grpc_port = int(re.search(r"gRPC on \S+ port (\d+)", said)[1])
        socket.create_connection(("127.0.0.1", grpc_port), timeout=30).close()

        client.headers["Authorization"] = f"Bearer {(tmp_path / 'token').read_text().strip()}"
        job = client.post("/train").json()
        family = supervisor.children(recursive=True)
        server.send_signal(signal.SIGKILL)
        deadline = time.monotonic() + 30
        for process in family:
            with suppress(psutil.NoSuchProcess):
                while process.status() != psutil.STATUS_ZOMBIE:
                    assert time.monotonic() < deadline, process.cmdline()
                    time.sleep(0.05)
        ports.listen("127.0.0.1", client.base_url.port).close()
    assert Jobs("", tmp_path / "store" / "jobs").get(job["id"]).error == INTERRUPTED


def test_a_port_in_use_gets_one_line(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options in (["--port"], ["--port", 0, "--grpc-port"]):
            result = cli("serve", *options, taken.getsockname()[1], "--store", tmp_path, status=1)
            [line] = result.err.splitlines()
            assert "can't listen" in line


def test_grpc_gives_way_to_a_collector_on_its_usual_port(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as collector:
        usual = collector.getsockname()[1]
        monkeypatch.setattr(ports, "OTLP_GRPC_PORT", usual)
        assert ports.grpc_port(Settings()) not in (0, usual)
    assert ports.grpc_port(Settings()) == usual


def test_a_server_that_cannot_start_is_not_tried_again(tmp_path):
    (tmp_path / "file").touch()
    command = [sys.executable, "-m", "graphsvc", "serve", "--port", "0", "--store", tmp_path / "file"]
    result = subprocess.run(command, env=os.environ | {"GRAPHSVC_TOKEN": "t"}, capture_output=True, timeout=120)
    [line] = result.stderr.splitlines()
    assert (result.returncode, line[:6]) == (1, b"error:")
