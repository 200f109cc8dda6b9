"""Deaths, and memory that a run takes and keeps."""

from collections.abc import Iterator
from math import inf

import numpy as np

from graphsvc.detect.recording_timeline import Timeline
from graphsvc.model.forest import Floats
from graphsvc.model.recording import (
    FINISHED,
    KILLED,
    MAIN,
    OUT_OF_MEMORY,
    WORKER,
    Process,
    Resources,
    RunAnomaly,
    Symptom,
    format_bytes,
)
from graphsvc.model.window import SECOND, Window

LEAST_GROWTH = 100e6  # allocators and lazy imports keep less than this
LEAST_SHARE = 0.25  # of what the run held before
LEAST_LAST_GROWTH = 5e6  # for memory not to be flat at a death
NEAR_LIMIT = 0.9
STEP = 4e6  # smaller rises don't keep a stretch of growth going
LULL_SHARE = 0.05  # of the run: a slow leak rests this long between steps
WORKER_START_BYTES = 150e6  # a pool keeps its workers, each with an interpreter and libraries of its own
SETUP_SHARE = 0.05  # of the working time. What is loaded then is the run's input.
BLOW_UP = 20  # a result this many times the size of its inputs is no ordinary data
LEAST_INPUT = 10_000  # smaller variables are settings
COINCIDENT_NS = SECOND // 2  # a kill from outside has no reason to come just as a cell starts
LEAD_NS = 2 * SECOND  # what a death's window shows at least


def anomalies(timeline: Timeline) -> Iterator[RunAnomaly]:
    recording = timeline.recording
    yield from (_death(timeline, process) for process in recording.processes if process.death)
    if not len(timeline.time):
        return
    for cell in recording.cells:
        if cell.ran_out:
            window = Window(min(_growth_start(timeline, cell.end_ns), cell.start_ns), cell.end_ns + SECOND // 5)
            yield timeline.anomaly(Symptom.MEMORY_ERROR, window, inf, f"cell {cell.number} raised {cell.error}")
    yield from _held_by_ipython(timeline)
    yield from _near_limit(timeline)
    yield from _retained(timeline)


def _death(timeline: Timeline, process: Process) -> RunAnomaly:
    start, symptom = process.end_ns - LEAD_NS, Symptom.DEATH
    if _ran_out(timeline, process):
        start, symptom = min(start, _growth_start(timeline, process.end_ns)), Symptom.MEMORY_DEATH
    window = Window(max(start, timeline.recording.run.start_ns), process.end_ns + 1000)
    who = "it" if process.role == MAIN else f"worker {process.pid}"
    return timeline.anomaly(symptom, window, inf, f"{who} died holding {format_bytes(process.memory or 0)}", process)


def _ran_out(timeline: Timeline, process: Process) -> bool:
    """Many killers state no limit, so being killed while large and still growing counts too."""
    resources, end = timeline.resources, process.end_ns
    if process.death != KILLED or not len(timeline.time):
        return process.death == OUT_OF_MEMORY
    if was_tight(resources, end):
        return True
    grown = (process.memory or 0) - (resources.memory[0] if process.role == MAIN else 0)
    just_began = any(0 <= end - cell.start_ns <= COINCIDENT_NS for cell in timeline.recording.cells)
    return bool(grown >= LEAST_GROWTH and ((process.last_growth or 0) >= LEAST_LAST_GROWTH or just_began))


def was_tight(resources: Resources, end_ns: int) -> bool:
    """Whether memory was near a known limit just before a time."""
    limit = resources.memory_limit
    is_tight = (limit > 0) & (resources.available <= (1 - NEAR_LIMIT) / 2 * limit) | _is_full(resources)
    return bool(is_tight[resources.during(Window(end_ns - LEAD_NS, end_ns + 1))].any())


def _is_full(resources: Resources) -> np.ndarray:
    return np.asarray((resources.memory_limit > 0) & (resources.memory >= NEAR_LIMIT * resources.memory_limit))


def _floor(memory: Floats) -> Floats:
    """At each time, the memory that is never given back."""
    return np.minimum.accumulate(memory[::-1])[::-1]


def _kept(timeline: Timeline, memory: Floats) -> Floats:
    """The rises of the floor, summed, without those of imports."""
    return np.cumsum(np.diff(_floor(memory), prepend=memory.min()) * ~timeline.importing[: len(memory)])


def _growth_start(timeline: Timeline, end_ns: int) -> int:
    """When the run began to take the memory that it held at its last peak before a time."""
    memory = timeline.resources.memory[: max(int(np.searchsorted(timeline.time, end_ns, "right")), 1)]
    recent = int(np.searchsorted(timeline.time[: len(memory) - 1], end_ns - LEAD_NS))
    kept = _kept(timeline, memory[: recent + int(np.argmax(memory[recent:])) + 1])
    return int(timeline.time[max(int(np.searchsorted(kept, 0.03 * kept[-1])) - 2, 0)])


def _held_by_ipython(timeline: Timeline) -> Iterator[RunAnomaly]:
    cells = [cell for cell in timeline.recording.cells if cell.cache_bytes is not None]
    held = np.array([(cell.cache_bytes or 0) + (cell.traceback_bytes or 0) for cell in cells], float)
    if len(held) and held[-1] >= LEAST_GROWTH:
        rises = np.flatnonzero(np.diff(_floor(held), prepend=0) >= min(STEP, held[-1] / len(held)))
        window = Window(cells[rises[0]].start_ns, cells[rises[-1]].end_ns + SECOND // 5)
        yield timeline.anomaly(
            Symptom.MEMORY, window, held[-1] / LEAST_GROWTH, f"IPython holds {format_bytes(held[-1])}"
        )


def _near_limit(timeline: Timeline) -> Iterator[RunAnomaly]:
    """Even a block that is freed again is a fault if it nearly killed the run."""
    memory = timeline.resources.memory
    for rows in timeline.stretches(_is_full(timeline.resources), least_seconds=0):
        peak = rows.start + int(np.argmax(memory[rows]))
        window = Window(_growth_start(timeline, int(timeline.time[peak])), int(timeline.time[peak]) + 1)
        yield timeline.anomaly(
            Symptom.MEMORY, window, 2, f"memory reached {format_bytes(memory[peak])}, near its limit"
        )


def _retained(timeline: Timeline) -> Iterator[RunAnomaly]:
    recording, resources = timeline.recording, timeline.resources
    workers = sum(each.end_ns >= timeline.time[-1] for each in recording.processes if each.role == WORKER)
    memory = resources.memory - np.minimum(resources.worker_memory, workers * WORKER_START_BYTES or inf)
    if recording.run.state == FINISHED and recording.cells:  # a kernel frees everything on its way out
        memory = memory[: int(np.searchsorted(timeline.time, recording.cells[-1].end_ns)) + 1]
    kept = _kept(timeline, memory)
    lull = max(LEAD_NS, int(LULL_SHARE * (timeline.time[-1] - timeline.time[0])))
    for rows in timeline.stretches(np.diff(kept // STEP, prepend=0) > 0, lull, least_seconds=0):
        growth = kept[rows.stop - 1] - kept[max(rows.start - 1, 0)]
        least, window = max(LEAST_GROWTH, LEAST_SHARE * memory[rows.start :].min()), timeline.window(rows)
        if growth >= least and not _is_setup(timeline, rows) and not _is_data_in_use(timeline, window, growth):
            yield timeline.anomaly(
                Symptom.MEMORY, window, growth / least, f"it kept {format_bytes(growth)} more memory"
            )


def _is_setup(timeline: Timeline, rows: slice) -> bool:
    """The growth came first, and the run then worked for longer without any."""
    worked = np.cumsum(timeline.resources.seconds * timeline.working)
    return bool(worked[rows.start] <= max(SETUP_SHARE * worked[-1], 0.7) and worked[rows.stop - 1] <= worked[-1] / 2)


def _is_data_in_use(timeline: Timeline, window: Window, growth: float) -> bool:
    """The growth is in variables that later cells read, and is in proportion to what they were made from."""
    recording, in_use = timeline.recording, 0
    read = {variable for _, variable in recording.usages}
    for cell in recording.cells_in(window):
        inputs = sum(each.bytes or 0 for each in recording.inputs(cell) if (each.bytes or 0) >= LEAST_INPUT)
        made = sum(each.bytes or 0 for each in recording.variables if each.cell == cell.number and each.id in read)
        in_use += made if not inputs or made <= BLOW_UP * inputs else 0
    return in_use >= growth / 2
