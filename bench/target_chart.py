"""Draws how near each row comes to its goal."""

from collections.abc import Sequence
from statistics import median
from xml.sax.saxutils import escape

from target_row import Row

LABELS, BARS, MARGIN, LINE = 440, 400, 44, 15
# Longer bars are cut here.
MOST = 2
MET, MISSED = "#0072b2", "#d55e00"


def x_of(progress: float) -> float:
    return round(LABELS + BARS * min(progress, MOST) / MOST, 1)


def text(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(row: Row, y: int) -> str:
    middle, least, most = (x_of(pick(row.progress)) for pick in (median, min, max))
    label = f"T{row.goal.target}: {row.work}; {row.peer}".replace("`", "")
    return (
        f'<path d="M{LABELS} {y}H{middle}" stroke="{MET if row.is_met else MISSED}"'
        f' stroke-width="10"/><path d="M{least} {y}H{most}" stroke="black"/>'
        + text(LABELS - 6, y + 4, "end", label)
        + text(x_of(MOST) + MARGIN - 6, y + 4, "end", f"{median(row.progress):.2f}")
    )


def target_chart(all_rows: Sequence[Row]) -> str:
    rows = [row for row in all_rows if row.progress]
    width, bottom = LABELS + BARS + MARGIN, MARGIN + LINE * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + LINE}"'
        ' font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(width / 2, 16, "middle", "Each ratio over its goal: the median, least and most"),
        text(x_of(1), MARGIN - 9, "middle", "goal"),
        *(bar(row, MARGIN + LINE * i + LINE // 2) for i, row in enumerate(rows)),
        f'<path d="M{x_of(1)} {MARGIN - 5}V{bottom}" stroke="black" stroke-dasharray="3"/>',
        "</svg>\n",
    ]
    return "\n".join(parts)
