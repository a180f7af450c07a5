"""The table in the manual is the one that the registry and the quantizers give."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_table_of_formats_is_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    from format_table import format_table

    assert format_table() in (ROOT / "docs/formats.md").read_text(encoding="utf-8")
