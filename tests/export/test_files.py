import io
import json
from pathlib import Path

import pyarrow as pa
import pyshacl
import pytest
import rdflib
from prov.model import ProvActivity, ProvDocument

import graphsvc
from graphsvc import readers
from graphsvc.export import ontology, own
from graphsvc.ingest import loader
from graphsvc.model.errors import UsageError
from graphsvc.model.prov import RDF_TYPE
from graphsvc.model.spans import SPAN_IRI, SPANS, SpanBatch
from graphsvc.store import vocabulary
from tests.graph_contents import contents
from tests.span_samples import SPANS_PER_TRACE, Fault, shop_spans

GS = rdflib.Namespace(vocabulary.GS)
ONTOLOGY = Path(__file__).parents[2] / "ontology"


def as_rdf(graph, **scope):
    graph.export(out := io.BytesIO(), "ttl", **scope)
    return rdflib.Graph().parse(data=out.getvalue(), format="turtle")


def members(rdf, name):
    return set(rdf.subjects(rdflib.RDF.type, GS[name]))


def diagnosis_of(graph):
    return graph.query("MATCH (d:Diagnosis) RETURN d.id").rows[0][0]


def test_loading_our_export_adds_nothing_and_restores_an_empty_store(graph, fill, tmp_path):
    fill(graph)
    before = contents(graph.store, ["copies"])
    graph.export(file := tmp_path / "all.json")
    assert graph.load(file).new == {}
    assert contents(graph.store, ["copies"]) == before
    with graphsvc.open(tmp_path / "other") as other:
        other.load(file)
        assert contents(other.store, ["source", "copies"]) == contents(graph.store, ["source", "copies"])


@pytest.mark.parametrize(
    "format", ["provn", "PROV-XML", "prov-jsonld", "turtle", "trig", "nt", "nquads", "rdf/xml", "jsonld"]
)
def test_every_format_comes_back_as_the_same_nodes(shop, embedded, format):
    shop.export(out := io.BytesIO(), format)
    embedded.load(io.BytesIO(out.getvalue()))
    assert contents(embedded.store, ["source"]) == contents(shop.store, ["source"])


def test_what_others_say_of_our_nodes_stays_a_document(shop, embedded, tmp_path):
    shop.export(file := tmp_path / "all.nt")
    with file.open("a") as out:
        print(f"<urn:example:report> <{rdflib.PROV.wasDerivedFrom}> <{diagnosis_of(shop)}> .", file=out)
    embedded.load(file)
    assert embedded.status().nodes == shop.status().nodes | {"Document": 1, "Entity": 1}
    query = "MATCH (:Entity)-[:WAS_DERIVED_FROM]->(d:Diagnosis) RETURN d.id"
    assert embedded.query(query).rows == [[diagnosis_of(shop)]]


@pytest.mark.parametrize("format", ["prov-json", "turtle"])
def test_what_a_document_says_of_a_span_stays_apart_from_our_own_statements(embedded, tmp_path, format):
    embedded.load(shop_spans(seconds=1))
    [[span]] = embedded.query("MATCH (s:Span) RETURN min(s.id)").rows
    name = "s:" + span.removeprefix(SPAN_IRI)
    document = {
        "prefix": {"s": SPAN_IRI, "ex": "http://example.org/"},
        "activity": {name: {"ex:note": "slow"}},
        "wasAssociatedWith": {"_:a": {"prov:activity": name, "prov:plan": "ex:plan"}},
    }
    embedded.load(io.BytesIO(json.dumps(document).encode()))
    embedded.export(file := tmp_path / "export", format)
    [batch] = readers.read(file)
    said = [(name, value.text) for each in batch.statements if each.id == span for name, value in each.attributes]
    assert {("http://example.org/note", "slow"), (RDF_TYPE, vocabulary.GS + "Span")} <= set(said)
    ends = [
        (bool(each.target), len(each.attributes))
        for each in batch.statements
        if each.source == span and each.kind == "WAS_ASSOCIATED_WITH"
    ]
    assert sorted(ends) == [(False, 1), (True, 0)]
    if format == "prov-json":  # most parsers keep only the last of two equal keys
        assert len(json.loads(file.read_bytes())["activity"]["span:" + span.removeprefix(SPAN_IRI)]) == 2


def test_a_span_without_times_or_parent_is_exported(embedded):
    span = {"trace_id": "a b", "span_id": "1:2", "parent_id": "gone", "service": "é/x", "operation": ""}
    spans = pa.concat_tables([shop_spans(seconds=1), pa.Table.from_pylist([span | {"status": "ok"}], SPANS)])
    loader.write(embedded.store, [("spans", SpanBatch(spans))])
    embedded.export(out := io.BytesIO())
    assert embedded.load(io.BytesIO(out.getvalue())).new == {}
    assert len(members(as_rdf(embedded), "Span")) == embedded.status().nodes["Span"]


def test_prov_reads_a_trace(shop, tmp_path):
    trace = shop.query("MATCH (t:Trace) RETURN t.trace_id").rows[0][0]
    shop.export(file := tmp_path / "trace.json", trace_id=trace.upper())
    activities = list(ProvDocument.deserialize(str(file), format="json").get_records(ProvActivity))
    assert len(activities) == SPANS_PER_TRACE
    assert all(each.get_startTime() < each.get_endTime() for each in activities)


def test_a_diagnosis_and_a_window_bring_whole_traces(shop, monkeypatch):
    monkeypatch.setattr(own, "PAGE_NODES", 30)
    used = shop.query("MATCH (:Diagnosis)-[:WAS_DERIVED_FROM]->(t:Trace) RETURN t.id").rows
    rdf = as_rdf(shop, diagnosis=diagnosis_of(shop))
    assert members(rdf, "Trace") == {rdflib.URIRef(id) for [id] in used} != set()
    assert len(members(rdf, "Span")) == len(used) * SPANS_PER_TRACE
    assert len(members(rdf, "Anomaly")) == 1
    window = Fault("", 0, 10).window()
    rdf = as_rdf(shop, start=window.start, end=window.end)
    assert (len(members(rdf, "Span")), members(rdf, "Diagnosis")) == (5 * SPANS_PER_TRACE, set())


@pytest.mark.parametrize(
    ("name", "scope", "message"),
    [
        ("out.docx", {}, "can't tell a format"),
        ("out.ttl", {"trace_id": "f00"}, "no trace"),
        ("out.ttl", {"diagnosis": "f00"}, "no diagnosis"),
        ("out.ttl", {"trace_id": "f00", "start": 0}, "one of"),
    ],
)
def test_a_refused_export_leaves_the_file_alone(shop, tmp_path, name, scope, message):
    (file := tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match=message):
        shop.export(file, **scope)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(file, "mine")]


def test_the_command_writes_to_standard_output(cli, shop):
    assert "gs:Diagnosis" in cli("export", "-", "--format", "turtle", "--store", shop.store.location).out


def test_the_ontology_follows_the_schema_and_defines_every_term(shop):
    for name, text in ontology.FILES.items():
        assert (ONTOLOGY / name).read_text() == text(), "run python -m graphsvc.export.ontology"
    used = {term for triple in as_rdf(shop) for term in triple if term.startswith(GS)}
    assert {GS.Span, GS.rank} <= used <= set(rdflib.Graph().parse(ONTOLOGY / "graphsvc.ttl").subjects())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # pyshacl's calls to rdflib
@pytest.mark.parametrize("lost", [None, GS.traceId, rdflib.PROV.wasAssociatedWith])
def test_the_shapes_pass_our_export_and_fail_a_broken_one(shop, lost):
    rdf = as_rdf(shop, diagnosis=diagnosis_of(shop))
    if lost:
        rdf.remove((min(members(rdf, "Span")), lost, None))
    conforms, _, report = pyshacl.validate(rdf, shacl_graph=str(ONTOLOGY / "shapes.ttl"))
    assert conforms == (lost is None), report


@pytest.mark.parametrize("name", ["out.ttl", "out.json"])
def test_an_empty_export_warns(shop, tmp_path, caplog, name):
    shop.export(tmp_path / name)
    assert "no statements" not in caplog.text
    shop.export(tmp_path / name, start="2001-01-01", end="2001-01-02")
    assert "nothing in that window" in caplog.text
