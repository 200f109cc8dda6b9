// The traces that start in a range of times, latest first. The caller adds its page's SKIP and LIMIT.
// $start (nanoseconds): the earliest start of a trace
// $end (nanoseconds): traces start before this
MATCH (t:Trace)
WHERE t.start_ns >= $start AND t.start_ns < $end
RETURN t.trace_id AS trace_id, t.start_time AS start_time, t.start_ns AS start_ns, t.end_ns AS end_ns, t.spans AS spans
ORDER BY start_ns DESC, trace_id
