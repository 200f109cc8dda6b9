"""The default for a recorded run: CPU share and retained memory by function, unless something else is to blame."""

from collections.abc import Sequence
from dataclasses import replace

from graphsvc.detect.recording_memory import was_tight
from graphsvc.model.diagnosis import Cause, Deviation, Evidence
from graphsvc.model.recording import KILLED, MAIN, Episode, Symptom, format_bytes
from graphsvc.rca.blame import MOST_CAUSES
from graphsvc.rca.recording import cpu, memory
from graphsvc.rca.recording.suspects import Suspect, last_running

OUTSIDE_KILL = "outside kill"
MOST_METRICS = 3
LEAST_SCORE = 0.01


def rank(episode: Episode, deviations: Sequence[Deviation]) -> list[Cause]:
    """`deviations` are those of other metrics, such as the host's, at the same time."""
    suspects = sorted(_suspects(episode), key=lambda suspect: -suspect.weight)
    total = sum(suspect.weight for suspect in suspects)
    causes: dict[str, Cause] = {}
    for suspect in suspects:
        if suspect.weight > LEAST_SCORE * total:
            causes.setdefault(suspect.name, Cause(suspect.name, suspect.kind, suspect.weight / total, suspect.evidence))
    ranked = list(causes.values())[:MOST_CAUSES]
    metrics = [
        Evidence("metric", f"meanwhile {each.describe(each.instance)}", each.observed, each.normal, each.unit)
        for each in deviations[:MOST_METRICS]
    ]
    return [replace(cause, evidence=cause.evidence + metrics) for cause in ranked[:1]] + ranked[1:]


def summarize(episode: Episode, best: Cause) -> str:
    """The first evidence of every cause is a clause that can follow "because"."""
    anomaly, run = episode.anomaly, episode.recording.run
    it = "The kernel" if episode.recording.cells else f"The {'script' if run.kind == 'script' else 'program'}"
    process = anomaly.process
    who = it if process and process.role == MAIN else "A worker process"
    # Many killers state no limit, and then nothing shows that memory ran out.
    is_inferred = process and process.death == KILLED and not was_tight(episode.recording.resources, process.end_ns)
    fate = "was killed after its memory grew" if is_inferred else "died because memory ran out"
    opening = {
        Symptom.MEMORY_DEATH: f"{who} {fate}:",
        Symptom.DEATH: f"{who} died, and not for lack of memory:",
        Symptom.MEMORY_ERROR: "A cell ran out of memory because",
        Symptom.MEMORY: "Memory grew because",
        Symptom.CPU: "CPU use jumped because",
        Symptom.GIVEN: "In this window,",
    }.get(anomaly.symptom, f"{it} was slow because")
    return f"{opening} {best.evidence[0].description}."


def _suspects(episode: Episode) -> list[Suspect]:
    match episode.anomaly.symptom:
        case Symptom.DEATH:
            return _of_death(episode)
        case Symptom.MEMORY_DEATH | Symptom.MEMORY_ERROR | Symptom.MEMORY:
            return memory.suspects(episode) or last_running(episode, "asked for more than there was")
        case Symptom.GIVEN:
            return memory.suspects(episode) if memory.has_grown(episode) else cpu.suspects(episode)
        case _:
            return cpu.suspects(episode)


def _of_death(episode: Episode) -> list[Suspect]:
    process = episode.anomaly.process
    assert process is not None
    held = Evidence("memory", f"the process held {format_bytes(process.memory or 0)}", process.memory, unit="bytes")
    if process.death != KILLED:
        crash = f"crashed it ({process.death})"
        found = last_running(episode, crash) or [
            Suspect("crash", "environment", 1, [Evidence("death", f"library code {crash}")])
        ]
        return [replace(suspect, evidence=[*suspect.evidence, held]) for suspect in found]
    running = last_running(episode, "was running")
    during = f" while {running[0].evidence[0].description}" if running else ""
    killed = Evidence("death", f"it was killed from outside or exited abruptly{during}")
    return [Suspect(OUTSIDE_KILL, "environment", 3, [killed, held]), *running]
