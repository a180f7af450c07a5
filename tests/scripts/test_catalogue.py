"""The tests cite every row of the catalogue of behaviours, and no other."""

import re
from pathlib import Path

TESTS = Path(__file__).parents[1]
ID = r"[AGIPQSW]-\d+"


def found(pattern, files):
    return {name for file in files for name in re.findall(pattern, file.read_text(), re.M)}


def test_rows_and_citations_match():
    rows = found(rf"^(?:\| ?|- \*\*)({ID})\b", TESTS.glob("conformance/*.md"))
    sources = [file for file in TESTS.rglob("*") if file.suffix in {".cpp", ".h", ".py"}]
    assert rows
    assert found(rf"\b{ID}\b", sources) == rows
