import json
import os
import socket
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest
import rdflib
from rdflib.plugins.stores.sparqlstore import SPARQLStore

from graphsvc import Limits
from graphsvc.export import sparql_worker, view
from graphsvc.model.errors import QueryError
from graphsvc.model.progress import silent
from tests.live.intake_support import wait_for
from tests.span_samples import SPANS_PER_TRACE, shop_spans

COUNT = "SELECT (COUNT(*) AS ?n) { ?s a gs:Span }"
SPANS = 30 * SPANS_PER_TRACE
BUNDLES = """@prefix prov: <http://www.w3.org/ns/prov#> . @prefix ex: <http://example.org/> .
ex:a a prov:Entity ; prov:wasDerivedFrom ex:b .
ex:one { ex:b a prov:Entity ; prov:wasDerivedFrom ex:c . }
ex:two { ex:b a prov:Entity ; prov:wasDerivedFrom ex:c . }"""


def rows(graph, query, **options):
    return graph.sparql(query, **options).values.tolist()


def test_it_sees_each_load_and_deletion(graph, tmp_path):
    assert rows(graph, COUNT) == [[0]]
    graph.load(shop_spans(seconds=1, traces_per_second=1))
    assert rows(graph, COUNT) == [[SPANS_PER_TRACE]]
    (file := tmp_path / "bundles.trig").write_text(BUNDLES)
    graph.load(file)
    lineage = "SELECT ?e { <http://example.org/a> prov:wasDerivedFrom+ ?e } ORDER BY ?e"
    assert rows(graph, lineage) == [["http://example.org/b"], ["http://example.org/c"]]
    assert rows(graph, COUNT) == [[SPANS_PER_TRACE]]
    assert len(rows(graph, "SELECT * { ?a prov:wasDerivedFrom ?b }")) == 2
    assert len(rows(graph, "SELECT * { GRAPH ?g { ?a prov:wasDerivedFrom ?b } }")) == 2
    assert len(rows(graph, "SELECT * FROM <http://example.org/one> { ?a prov:wasDerivedFrom ?b }")) == 1
    graph.delete_document(str(file))
    assert rows(graph, lineage) == []


def test_the_view_is_built_once_and_then_extended(embedded, monkeypatch):
    sizes, index = [], view._index
    monkeypatch.setattr(
        view, "_index", lambda quads, folder: (sizes.append(quads.stat().st_size), index(quads, folder))
    )
    embedded.load(shop_spans(seconds=4))
    assert rows(embedded, COUNT) == rows(embedded, COUNT) == [[20 * SPANS_PER_TRACE]]
    embedded.load(shop_spans(seconds=1, traces_per_second=1, seed=1))
    assert rows(embedded, COUNT) == [[21 * SPANS_PER_TRACE]]
    first, second = sizes
    assert second < first / 10
    assert len(list(Path(embedded.store.location).glob("sparql/*/rdf"))) == 1


def test_values_are_typed(shop):
    query = """SELECT * { VALUES (?a ?b ?c) { (1700000000000000001 "2024-01-01T01:00:00+01:00"^^xsd:dateTime "x\\ty")
               (UNDEF UNDEF UNDEF) } }"""
    assert rows(shop, query)[0] == [1700000000000000001, datetime(2024, 1, 1, tzinfo=UTC), "x\ty"]
    assert rows(shop, "ASK { ?s a gs:Diagnosis }") == [[True]]
    assert len(shop.sparql("SELECT * {}")) == 1
    assert "payment" in set(shop.sparql("DESCRIBE service:payment")["object"])


@pytest.mark.parametrize(
    ("query", "columns"),
    [
        ("SELECT * { ?s ?p ?o } LIMIT 1", "s p o"),
        ("PREFIX a: <a:?m#> # ?m\nselect distinct*{ $z ?é '?m'. OPTIONAL { ?z ?m [] } MINUS { ?x ?y ?z } }", "z é m"),
        ("SELECT * { { SELECT ?z (COUNT(*) AS ?a) { ?z a ?hidden } GROUP BY ?z } }", "z a"),
    ],
)
def test_a_star_gives_the_columns_in_the_order_of_the_query(shop, query, columns):
    assert list(shop.sparql(query).columns) == columns.split()


def test_a_view_gives_the_same_answers_once_it_is_in_memory(shop):
    with view.current(shop.store, silent) as folder:
        opened = sparql_worker._View(str(folder))
        on_disk = opened.store
        opened.count_query()
        opened.count_query()
        wait_for(lambda: opened.store is not on_disk)
    joined = "SELECT ?s ?p ?q ?o { ?s ?p ?node FILTER(isBlank(?node)) ?node ?q ?o } ORDER BY ?s ?p ?q ?o"
    assert len(opened.store) == len(on_disk) > 0
    assert list(opened.store.query(joined)) == list(on_disk.query(joined))


def test_a_changed_node_replaces_its_triples(embedded):
    spans = shop_spans(seconds=1, traces_per_second=1)
    for part, count in ((spans[:5], 5), (spans, SPANS_PER_TRACE)):
        embedded.load(part)
        assert rows(embedded, "SELECT ?n { ?trace gs:spans ?n }") == [[count]]


@pytest.mark.parametrize(
    "clause",
    [
        "SERVICE <URL> {}",
        "sErViCe#comment\n<URL>{}",
        "SERVICESILENT<URL>{}",
        "?s ?p 1SERVICE <URL> {}",
        "SERVICE:sparql {}",
        r"\u0053ERV\U00000049CE <URL> {}",
        "BIND(<URL> AS ?u) FILTER EXISTS { SERVICE ?u {} }",
        "BIND('''a'b#''' AS ?x) SERVICE <URL> {}",
    ],
)
def test_service_is_refused_before_any_connection(shop, clause):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with pytest.raises(QueryError, match="SERVICE is not allowed"):
            shop.sparql(f"PREFIX : <{url}> SELECT * {{ {clause.replace('URL', url)} }}", limits=Limits(seconds=10))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_such_words_are_harmless_elsewhere(shop):
    query = """SELECT DISTINCT ?service { # SERVICE <urn:x> {}
        ?span gs:service ?service ; prov:wasAssociatedWith service:cart, <urn:graphsvc:service:cart>
        FILTER(?service != "SERVICE <urn:x> {} DROP ALL") }"""
    assert rows(shop, query) == [["cart"]]


@pytest.mark.parametrize(
    ("query", "limits", "message"),
    [
        ("PREFIX a: <urn:a> # x\ndelete where { ?s ?p ?o }", Limits(), "updates are not allowed"),
        ("SELECT ?service { ?s gs:service }", Limits(), "not valid SPARQL"),
        ("SELECT * { ?s a gs:Span }", Limits(rows=SPANS - 1), "more than"),
        ("CONSTRUCT WHERE { ?s ?p ?o }", Limits(rows=5), "more than 5 rows"),
        ("SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }", Limits(seconds=0.3), "stopped at its limit"),
        ("SELECT * { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i } ORDER BY ?c", Limits(memory_mb=256), "more memory"),
    ],
)
def test_a_refusal_is_clear_and_the_next_query_runs(shop, query, limits, message):
    with pytest.raises(QueryError, match=message):
        shop.sparql(query, limits=limits)
    assert len(rows(shop, "SELECT * { ?s a gs:Span }", limits=Limits(rows=SPANS))) == SPANS


def test_the_command_prints_each_format(cli, shop):
    def printed(*arguments):
        return cli("sparql", *arguments, "--store", shop.store.location).out

    assert str(SPANS) in printed(COUNT)
    assert printed(COUNT, "--format", "csv").split() == ["n", str(SPANS)]
    assert json.loads(printed(COUNT, "--json")) == {"columns": ["n"], "rows": [[SPANS]]}
    assert len(rdflib.Graph().parse(data=printed("CONSTRUCT WHERE { ?s a gs:Span }"))) == SPANS


def test_the_endpoint_follows_the_protocol(shop):
    command = [sys.executable, "-m", "graphsvc", "serve", "--port", "0", "--store", shop.store.location]
    token = {"Authorization": "Bearer " + "t" * 32}
    environment = os.environ | {"GRAPHSVC_TOKEN": "t" * 32}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stderr if "http://" in line).split()[-1] + "/sparql"
            for method, results in (("GET", "xml"), ("POST", "json"), ("POST_FORM", "xml")):
                client = SPARQLStore(url, method=method, returnFormat=results, headers=token)
                assert [row.n.value for row in client.query(COUNT)] == [SPANS]
                assert client.query("ASK { ?s a gs:Span }").askAnswer
            assert len(client.query("CONSTRUCT WHERE { ?s a gs:Span }").graph) == SPANS
            with httpx.Client(headers=token, trust_env=False, timeout=60) as http:

                def get(accept, **more):
                    return http.get(url, params={"query": COUNT, **more}, headers={"Accept": accept})

                assert get("application/json;q=0.5, text/csv").text.split() == ["n", str(SPANS)]
                assert get("text/csv", **{"default-graph-uri": "urn:none"}).text.split() == ["n", "0"]
                assert get("image/png").status_code == 406
                assert http.get(url).status_code == 400
                assert "updates" in http.post(url, data={"update": "DROP ALL"}).json()["error"]
            assert httpx.get(url, params={"query": COUNT}, trust_env=False).status_code == 401
        finally:
            server.terminate()


def test_a_deletion_removes_the_view(embedded, tmp_path):
    (file := tmp_path / "bundles.trig").write_text(BUNDLES)
    embedded.load(file)
    assert rows(embedded, "ASK { ?a prov:wasDerivedFrom ?b }") == [[True]]
    embedded.delete_document(str(file))
    assert not list(Path(embedded.store.location).glob("sparql/*/*"))
    assert rows(embedded, "ASK { ?a prov:wasDerivedFrom ?b }") == [[False]]


def test_an_undeclared_prefix_is_named_with_the_line_to_add(graph, tmp_path):
    (file := tmp_path / "bundles.trig").write_text(BUNDLES)
    graph.load(file)
    query = "SELECT ?e { ex:a prov:wasDerivedFrom ?e }"
    with pytest.raises(QueryError, match=r"prefix 'ex:'; start it with PREFIX ex: <http://example.org/>$") as error:
        graph.sparql(query)
    assert rows(graph, str(error.value).partition("start it with")[2] + query) == [["http://example.org/b"]]
    with pytest.raises(QueryError, match=r"prefixes 'my-own:', ':'; start it with PREFIX my-own: <\.\.\.> PREFIX : <"):
        graph.sparql("SELECT * { ?s my-own:p/:q ?service }")
    with pytest.raises(QueryError, match="not valid SPARQL"):
        graph.sparql("prefix a: <urn:a> SELECT * { _:b a:b:c 'd:e', <f:g>, span:h:i # j:k")


def test_a_time_with_no_zone_is_in_utc(embedded, tmp_path):
    times = ("2024-05-01T10:00:00", "2024-05-01T11:00:00Z", "2024-05-01T13:00:00+01:00")
    body = "".join(f"activity(ex:a{number}, {time}, -)" for number, time in enumerate(times))
    (file := tmp_path / "a.provn").write_text(f"document prefix ex <http://example.org/> {body} endDocument")
    embedded.load(file)
    for zone in ("", "Z"):
        for bound in (f'"2024-05-01T10:30:00{zone}"^^xsd:dateTime', f"xsd:dateTime('2024-05-01T10:30:00{zone}')"):
            tests = (f"?t >= {bound}", f"true && {bound} > ?t")
            counts = [
                rows(embedded, f"SELECT (COUNT(*) AS ?n) {{ ?a prov:startedAtTime ?t FILTER({t}) }}") for t in tests
            ]
            assert counts == [[[2]], [[1]]]
    text = '(?t > "2024-05-01T10:30:00"^^xsd:dateTime)'
    assert rows(embedded, f"SELECT ('{text}' AS ?text) {{}}") == [[text]]
