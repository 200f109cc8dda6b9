"""The manual's pages, and the code blocks in them."""

import re
import shlex
import textwrap
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = {"graphsvc", "make", "python", "curl", "pip", "uv", "docker", "export", "echo", "cat"}


class Block(NamedTuple):
    place: str
    language: str
    text: str


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks(page):
    """An indented block is shell if it starts with a program, and otherwise text."""
    found = []
    for token in tokens(page):
        if token.type in ("fence", "code_block"):
            language = token.info or ("sh" if token.content.split()[0] in PROGRAMS else "text")
            found.append(Block(f"{page.name}:{token.map[0] + 1}", language, textwrap.dedent(token.content)))
    return found


def in_language(language):
    return [block for page in PAGES for block in blocks(page) if block.language == language]


def commands(block):
    """The words of each command. A quoted argument may span lines."""
    pending = ""
    for line in block.text.replace("\\\n", " ").splitlines(keepends=True):
        pending += line
        try:
            words = shlex.split(re.sub(r"\$\(.*?\)", "VALUE", pending), comments=True)
        except ValueError:
            continue
        pending = ""
        if words:
            yield words
    assert not pending, f"{block.place}: a quote is left open"
