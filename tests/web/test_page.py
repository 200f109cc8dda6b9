from urllib.parse import quote

import pytest
from playwright.sync_api import expect

import graphsvc
from graphsvc.analysis.waterfall import MOST_BARS
from graphsvc.model.window import SECOND, to_datetime
from tests.span_samples import START_NS, Fault, shop_spans
from tests.web.samples import EX, MARKUP, pipeline, trace, wide_system

expect.set_options(timeout=10_000)


@pytest.fixture(scope="module")
def shop_graph(tmp_path_factory):
    with graphsvc.open(tmp_path_factory.mktemp("shop")) as graph:
        odd = trace("odd", [(None, MARKUP, 0, 5, "ok")])
        graph.load(shop_spans(faults=[Fault("payment", 60, 80)]), pipeline(), odd)
        graph.diagnose()
        yield graph


@pytest.fixture
def shop(site, shop_graph):
    with site.serving(shop_graph):
        yield site


def test_the_token_is_asked_for_checked_and_kept_out_of_the_address(site):
    page = site.page
    site.open("")
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_have_text("The service refused this token.")
    page.get_by_label("Token").fill(site.token)
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("The store is empty")
    site.open(f"#console?language=sparql&token={quote(site.token)}")
    assert page.url == f"{site.url}/#console?language=sparql"


def test_only_the_files_are_public(site):
    for path in ("/", "/static/page.js", "/static/report.css"):
        assert "default-src 'none'" in site.page.request.get(site.url + path).headers["content-security-policy"]
    for view in ("incidents", "incident", "trace", "lineage", "console"):
        assert site.page.request.get(f"{site.url}/ui/{view}").status == 401


def test_the_list_searches_refreshes_and_says_when_it_is_stale(site, embedded):
    page = site.page
    embedded.load(shop_spans(seconds=60, faults=[Fault("cart", 30, 45)]))
    with site.serving(embedded):
        site.open("")
        expect(page.locator("main .empty")).to_contain_text("No incidents")
        page.get_by_role("button", name="Search now").click()
        expect(page.locator("#notice")).to_have_text("The search found 1 incident.")
        expect(page.locator(".incidents b")).to_have_text("cart")
        page.locator(".incidents a").focus()
        embedded.mark("confirmed", embedded.incidents()[0].incident.id)
        page.clock.fast_forward(11_000)
        expect(page.locator(".incidents a:focus .verdict")).to_have_text("confirmed")
        page.context.set_offline(True)
        page.clock.fast_forward(11_000)
        expect(page.locator("#notice")).to_contain_text("may be out of date")
        page.context.set_offline(False)


def test_from_the_timeline_to_a_verdict_and_a_trace(shop, shop_graph):
    page = shop.page
    shop.open("")
    page.locator(".mark").click()
    expect(page.locator(".gs-node-cause rect")).to_have_css("fill", "rgb(212, 42, 47)")
    expect(page.locator(".gs-node-informant title")).to_have_text("checkout")
    for name, verdict in (("False alarm", "false-alarm"), ("Confirmed", "confirmed")):
        page.get_by_role("button", name=name).press("Enter")
        expect(page.locator("[aria-pressed=true]")).to_have_text(name)
        assert shop_graph.incidents()[0].verdict == verdict
    page.reload()
    expect(page.locator("[aria-pressed=true]")).to_have_text("Confirmed")
    page.get_by_role("link", name="Open this query").click()
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#rows")).to_contain_text("payment")
    page.go_back()
    page.locator(".gs-first a").click()
    expect(page.locator(".finding")).to_contain_text("Charge in payment")
    page.locator(".blamed").click()
    expect(page.locator(".centre .node")).to_contain_text("payment: Charge")


def test_lineage_is_found_and_stepped_through(shop):
    page = shop.page
    shop.open("#lineage")
    page.get_by_label("Part of a label").fill("monthly")
    page.keyboard.press("Enter")
    page.get_by_role("link", name=EX + "report").click()
    page.locator(".upstream .is-entity").click()
    expect(page.locator(".centre b")).to_have_text(MARKUP)
    assert page.locator("main img, main script").count() == 0
    page.get_by_role("link", name="Everything upstream").click()
    expect(page.locator("#rows tbody a")).to_have_text([EX + "raw", EX + "wash"])


@pytest.mark.parametrize(
    ("language", "query"),
    [("cypher", "MATCH (s:Service)\nRETURN s.name"), ("sparql", "SELECT ?name {\n?s a prov:Agent ; gs:name ?name }")],
)
def test_the_console_answers_shares_and_reports_errors(shop, language, query):
    page = shop.page
    shop.open(f"#console?language={language}")
    page.get_by_label("Query", exact=True).fill(query)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("cell", name=MARKUP)).to_have_count(1)
    page.reload()
    expect(page.locator("textarea")).to_have_value(query)
    assert page.locator("#rows").inner_text() == ""
    page.locator("textarea").fill("not a query")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#notice.error")).not_to_be_empty()


@pytest.mark.parametrize(
    ("address", "problem"),
    [
        ("#incident?id=x", "no incident 'x'"),
        (f"#trace?id={quote(MARKUP)}", "<img src=x>"),
        ("#lineage?id=x", "no node 'x'"),
        ("#incidents?start=soon", "'soon' is not a time"),
    ],
)
def test_a_wrong_address_says_what_is_wrong(shop, address, problem):
    shop.open(address)
    expect(shop.page.locator("#notice.error")).to_contain_text(problem)


def test_every_view_fits_a_phone(shop, shop_graph):
    shop.page.set_viewport_size({"width": 360, "height": 700})
    incident = shop_graph.incidents()[0].incident.id
    for address in ("", f"#incident?id={incident}", "#trace?id=odd", f"#lineage?id={EX}clean", "#console?name=find"):
        shop.open(address)
        assert shop.page.locator("#notice.error, main img").count() == 0
        assert shop.page.evaluate("document.documentElement.scrollWidth") == 360, address


def test_a_trace_of_50_000_spans_shows_its_failure_and_pages(site, embedded):
    calls = [(0, "db", n, 1, "error" if n == 40_000 else "ok") for n in range(49_999)]
    embedded.load(trace("large", [(None, "batch", 0, 50_000, "ok"), *calls], START_NS + SECOND))
    with site.serving(embedded):
        site.open("#trace?id=large")
        expect(site.page.locator(".blamed")).to_be_in_viewport()
        site.page.get_by_role("button", name="Go to the span").press("Enter")
        expect(site.page.locator(".blamed")).to_be_focused()
        expect(site.page.locator(".finding")).to_contain_text("The first error began in work in db")
        site.page.get_by_role("link", name="All spans").click()
        expect(site.page.locator(".paging")).to_contain_text(f"Spans 1 to {MOST_BARS}")


@pytest.mark.parametrize("address", ["#incidents", "#trace", "#lineage", "#console?name=services"])
def test_an_empty_store_says_how_to_fill_it(site, address):
    site.open(address)
    expect(site.page.locator("main .empty")).to_contain_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={site.url}")


def test_the_cause_and_informant_of_2_000_services_are_in_sight(site, embedded):
    embedded.load(wide_system(seconds=9))
    [incident] = embedded.diagnose(to_datetime(START_NS + 6 * SECOND), to_datetime(START_NS + 9 * SECOND))
    cause, informant = (site.page.locator(f".gs-node-{role}") for role in ("cause", "informant"))
    with site.serving(embedded):
        site.open(f"#incident?id={incident.id}")
        for node, name in ((cause, "service-1234"), (informant, "team-35")):
            expect(node).to_contain_text(name)
            expect(node).to_be_in_viewport(ratio=1)
        expect(site.page.locator(".gs-left-out")).to_contain_text("1,980 nodes")
        site.page.set_viewport_size({"width": 360, "height": 1200})
        site.open(f"#incident?id={incident.id}")
        expect(cause).to_be_in_viewport(ratio=0.99)


def test_a_view_comes_back_with_the_service(site):
    site.open("#console")
    site.page.context.set_offline(True)
    site.page.get_by_role("link", name="Incidents").click()
    expect(site.page.locator("#notice")).to_contain_text("can't be reached")
    site.page.context.set_offline(False)
    site.page.clock.fast_forward(11_000)
    expect(site.page.locator("main h1")).to_have_text("Incidents")
