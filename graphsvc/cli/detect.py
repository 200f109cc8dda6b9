from graphsvc.cli.options import FromOption, JsonOption, StoreOption, ToOption, open_existing
from graphsvc.cli.output import progress_bar, show, show_json


def detect(
    start: FromOption = None, end: ToOption = None, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Find and list anomaly windows."""
    from graphsvc.report import documents, terminal

    with open_existing(store) as graph, progress_bar() as progress:
        anomalies = graph.detect(start, end, progress=progress)
    if as_json:
        show_json(documents.anomalies_document(anomalies))
    else:
        show(terminal.draw_anomalies(anomalies))
