import os
import subprocess
import sys

import pytest

from graphsvc.capture.format import BETWEEN_CELLS, HOST, HOST_FILE
from graphsvc.capture.host import LIMIT_SECONDS
from tests.capture.scripts import Script


def test_a_leak_is_not_charged_to_its_slow_neighbour(tmp_path):
    script = Script(tmp_path, """
        kept = []
        def leak(): kept.append(b"x" * 100_000)
        def slow():
            for i in range(80_000): pass
        for _ in range(800): leak(); slow()
    """)  # fmt: skip
    assert script.total("memory")["leak"] > 48e6
    assert script.total("cpu").most_common(1)[0][0] == "slow"


@pytest.mark.parametrize("ending", ["", "; del block"])
def test_a_leak_of_copies_is_not_charged_to_the_function_whose_freed_blocks_it_fills(tmp_path, ending):
    script = Script(tmp_path, f"""
        kept = []
        def read(): return bytearray(b"x") * 4_000_000
        def remember(block): kept.append(block.copy())
        for _ in range(60): block = read(); remember(block); time.sleep(0.03){ending}
    """)  # fmt: skip
    assert script.total("memory").most_common(1)[0][0] == "remember"


def test_a_call_that_keeps_the_gil_is_charged_after_the_probes_are_spent(tmp_path):
    script = Script(tmp_path, """
        def power(n): return 7 ** n
        def after(): spin(0.05)
        time.sleep(0.5)  # the monitor is still starting
        for _ in range(2000): power(1)
        power(1_500_000); after()
    """)  # fmt: skip
    assert script.total("cpu").most_common(1)[0][0] == "power"


def test_short_calls_that_keep_the_gil_are_not_charged_to_what_follows(tmp_path):
    script = Script(tmp_path, """
        def power(n): return 7 ** n
        def after(): pass
        for _ in range(25): power(350_000); after()
    """)  # fmt: skip
    assert script.total("cpu").most_common(1)[0][0] == "power"


def test_a_hog_after_a_leak_keeps_its_own_memory_and_its_caller_gets_none(tmp_path):
    script = Script(tmp_path, """
        kept = []
        def leak(): kept.append(b"x" * 20_000); spin(0.0002)
        def hog(): kept.append(b"x" * 300_000_000); time.sleep(0.1)
        def outer(): hog()
        for _ in range(1500): leak()
        outer()
    """)  # fmt: skip
    memory = script.total("memory")
    assert memory["hog"] == pytest.approx(300e6, rel=0.1)
    assert abs(memory["outer"]) < 5e6


def test_exact_mode_counts_every_call(tmp_path):
    script = Script(tmp_path, """
        import threading
        def leaf(): pass
        def numbers(): yield from range(5)
        def branch():
            for _ in range(1000): leaf()
        branch(); list(numbers())
        thread = threading.Thread(target=branch); thread.start(); thread.join()
    """, exact=True)  # fmt: skip
    calls = script.total("calls")
    assert (calls["leaf"], calls["branch"], calls["numbers"]) == (2000, 2, 1)
    assert {row["caller"] for row in script.calls() if row["function"] == "leaf"} == {"branch"}


def test_cells_threads_and_hooks_are_told_apart(tmp_path):
    script = Script(tmp_path, """
        import json, threading
        def background():
            go.wait()
            for _ in range(300): json.dumps(list(range(5000)))
        def hook(): spin(0.15)
        go = threading.Event()
        recorder.begin_cell("start", 1)
        thread = threading.Thread(target=background); thread.start()
        recorder.end_cell(writes=["thread"])
        hook()
        recorder.begin_cell("wait", 2); go.set(); thread.join(); recorder.end_cell()
    """)  # fmt: skip
    assert script.total("cpu")["background"] > 0.03
    rows = script.calls()
    assert {row["cell"] for row in rows if row["function"] == "background"} == {1}
    assert {row["cell"] for row in rows if row["caller"] == "hook"} == {BETWEEN_CELLS}
    assert {event["module"] for event in script.events("function")} == {"__main__"}
    assert script.events("cell_end")[0]["facts"] == {"writes": ["thread"]}


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver", "loky"])
def test_workers_are_recorded_and_their_dismissal_is_no_death(tmp_path, method):
    script = Script(tmp_path, f"""
        def work(_): spin(0.25)
        if __name__ == "__main__":
            if "{method}" == "loky":
                from joblib.externals.loky import get_reusable_executor
                get_reusable_executor(1).submit(work, 0).result()
            else:
                import multiprocessing
                with multiprocessing.get_context("{method}").Pool(2) as pool: pool.map(work, [0]); time.sleep(0.15)
            time.sleep(0.2)
    """)  # fmt: skip
    assert script.total("cpu")["spin"] > 0.15
    assert script.result.stderr == ""
    workers = {row["pid"] for row in script.calls() if row["caller"] == "work"}
    assert workers
    assert workers <= {row["pid"] for row in script.processes()} - {script.run.pid}
    assert not [event for event in script.events("exit", "monitor") if event["clean"] is False]


# The C library's fork never announces itself, so it stands for one that is seen before it can.
@pytest.mark.parametrize("forker", ["os", "__import__('ctypes').PyDLL(None)"])
def test_a_fork_does_not_double_private_memory(tmp_path, forker):
    script = Script(tmp_path, f"""
        block = b"x" * 200_000_000
        if not {forker}.fork(): time.sleep(0.6); os._exit(0)
        os.wait()
    """)  # fmt: skip
    child = [row for row in script.processes() if row["pid"] != script.run.pid]
    assert min(row["rss"] for row in child) > 200e6
    assert max(row["private"] for row in child) < 20e6


def test_what_an_unannounced_fork_allocates_is_its_own(tmp_path):
    script = Script(tmp_path, """
        import ctypes
        block = b"x" * 200_000_000
        if not ctypes.PyDLL(None).fork(): own = b"y" * 100_000_000; time.sleep(2.5); os._exit(0)
        os.wait()
    """)  # fmt: skip
    assert 90e6 < max(row["private"] for row in script.processes() if row["pid"] != script.run.pid) < 120e6


def test_another_process_on_the_same_core_is_named(tmp_path):
    rival = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    core = min(os.sched_getaffinity(0))
    try:
        os.sched_setaffinity(rival.pid, {core})
        script = Script(tmp_path, f"os.sched_setaffinity(0, [{core}]); time.sleep({LIMIT_SECONDS} + 1.6)")
    finally:
        rival.kill()
        rival.wait()
    rows = [row for row in HOST.unpack((script.run.path / HOST_FILE).read_bytes()) if row["busiest_pid"]]
    assert rows[-1]["cpu_quota"] == 1
    assert rows[-1]["busiest_cpu"] > 0.2
    assert rows[-1]["busiest_pid"] in {event["pid"] for event in script.events("outsider", "monitor")}
