"""What the terminal and the page both say about an incident."""

from graphsvc.model.diagnosis import Cause, Incident

LOW_CONFIDENCE, HIGH_CONFIDENCE = 0.5, 0.75
CLOSE_RIVAL = 0.7  # of the first cause's score
MOST_STEPS = 6  # of a path
_FAULTS = {"cpu": "CPU", "behaviour": "changed behaviour"}


def fault(cause: Cause) -> str | None:
    return cause.fault and _FAULTS.get(cause.fault, cause.fault)


def pod(cause: Cause) -> str | None:
    return None if cause.instance == cause.name else cause.instance


def is_doubtful(incident: Incident) -> bool:
    return incident.confidence < LOW_CONFIDENCE


def facts(incident: Incident) -> dict[str, str]:
    """Of the first cause, by their headings. What isn't known is left out."""
    if not incident.causes:
        return {}
    first = incident.causes[0]
    known = {
        "Fault": fault(first),
        "Pod": pod(first),
        "Path": len(incident.path) > 1 and _path(incident.path),
        "Confidence": _confidence(incident),
    }
    return {heading: value for heading, value in known.items() if value}


def _path(names: list[str]) -> str:
    """A long one keeps the symptom and the last steps to the cause."""
    if len(names) > MOST_STEPS:
        names = [names[0], f"({len(names) - 4:,} more)", *names[-3:]]
    return " → ".join(names)


def _confidence(incident: Incident) -> str:
    level = "low" if is_doubtful(incident) else "high" if incident.confidence >= HIGH_CONFIDENCE else "medium"
    stated = f"{level} ({incident.confidence:.2f})"
    first, *others = incident.causes
    if others and others[0].score >= CLOSE_RIVAL * first.score:
        return f"{stated}: {others[0].name} scores nearly as high, so check both"
    return f"{stated}: the evidence is weak, so check it before you act" if is_doubtful(incident) else stated
