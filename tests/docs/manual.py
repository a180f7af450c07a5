"""Reads the manual's pages, and the fenced blocks in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    page: Path
    line: int  # Of its first line of code.
    language: str
    code: str


def read(path):
    return path.read_text(encoding="utf-8")


def prose(page):
    return FENCED.sub("", read(page))


def blocks_of(page):
    text = read(page)
    return [
        Block(page, text.count("\n", 0, found.start(2)) + 1, *found.groups())
        for found in FENCED.finditer(text)
    ]


def blocks_in(*languages):
    blocks = [block for page in PAGES for block in blocks_of(page) if block.language in languages]
    assert blocks, f"the manual has no block in {languages}"
    return blocks


def name_of(page):
    return page.name
