import re
from urllib.parse import urlsplit

import pytest

from tests.docs.pages import PAGES, README, ROOT, tokens


def links(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    targets = [urlsplit(each.attrs.get("href") or each.attrs.get("src") or "x:") for each in inline]
    return [
        ((page.parent / url.path).resolve() if url.path else page, url.fragment) for url in targets if not url.scheme
    ]


def anchors(page):
    """As GitHub makes them."""
    parsed = tokens(page)
    titles = [parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    broken = [
        (file, anchor) for file, anchor in links(page) if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_page_is_in_the_readmes_table():
    rows = [line for line in README.read_text().split("## Manual")[1].splitlines() if line.startswith("|")]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in "".join(rows)] == []


def test_every_picture_is_shown():
    assert set((ROOT / "docs/images").iterdir()) <= {file for page in PAGES for file, _ in links(page)}


def test_the_architecture_names_every_package_and_real_registries():
    text, code = (ROOT / "docs/architecture.md").read_text(), ROOT / "graphsvc"
    assert [file.parent.name for file in code.glob("*/__init__.py") if f"`{file.parent.name}`" not in text] == []
    registries = re.findall(r"`([A-Z_]+)` of `(\S+)`", text)
    assert registries
    assert [name for name, file in registries if not re.search(rf"^{name}\b", (code / file).read_text(), re.M)] == []
