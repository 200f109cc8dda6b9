"""The model of logs: how often each template appears, and follows each other."""

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.analysis.logs import Records
from graphsvc.analysis.models import Fitted
from graphsvc.analysis.trainers.job import Job, TooLittleDataError
from graphsvc.detect.logs_normal import LOG_STEPS, LogNormal
from graphsvc.detect.logs_steps import Steps
from graphsvc.model.iris import iris
from graphsvc.model.spans import TRACE_IRI
from graphsvc.model.window import Window
from graphsvc.store.schema import TRACE

SAMPLE_RECORDS = 500_000
FALSE_ALARM_RECORDS = 50_000  # besides the sample, which could miss a short window
LEAST_RECORDS = 200


def train(job: Job) -> list[Fitted]:
    job.progress("Sampling logs", None)
    with job.store.session():
        stored, false_alarms = Records(job.store), job.verdicts.false_alarms
        records = stored.sample(job.window, SAMPLE_RECORDS)
        excused = [stored.sample(each, FALSE_ALARM_RECORDS // len(false_alarms)) for each in false_alarms]
    if not len(records):
        return []
    if len(records) < LEAST_RECORDS:
        raise TooLittleDataError(
            f"training needs at least {LEAST_RECORDS} log records and found {len(records)}; "
            "load more, or widen --from and --to"
        )
    for each in false_alarms:
        records = records.filter((pc.field("time_ns") < each.start_ns) | (pc.field("time_ns") >= each.end_ns))
    records = pa.concat_tables([records, *excused])
    model = LogNormal.fit(Steps.of(records), without=job.verdicts.confirmed, excused=false_alarms)
    first, last = (bound.as_py() for bound in pc.min_max(records["time_ns"]).values())
    traces = records["trace_id"].drop_null().unique().sort()
    sources = {TRACE: iris(TRACE_IRI, traces).to_pylist()}
    counts = {"log records": len(records), "templates": len(records["template"].unique())}
    return [Fitted(LOG_STEPS, model.to_bytes(), Window(first, last + 1), counts, sources)]
