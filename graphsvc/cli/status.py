from dataclasses import asdict

from graphsvc.cli.options import JsonOption, StoreOption, open_existing
from graphsvc.cli.output import show, show_json
from graphsvc.model.window import format_time
from graphsvc.report.text import tally


def status(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Show what the store holds."""
    from graphsvc.report.terminal import draw_facts

    with open_existing(store) as graph:
        held = graph.status()
    if as_json:
        show_json(asdict(held))
        return
    facts = {
        "Store": f"{held.store} ({held.engine})",
        "Nodes": tally(held.nodes) or "none; add some with `graphsvc load PATH`",
        "Relationships": tally(held.relationships) or "none",
    }
    if held.start and held.end:
        facts["Time"] = f"{format_time(held.start)} to {format_time(held.end)}"
    show(draw_facts(facts))
