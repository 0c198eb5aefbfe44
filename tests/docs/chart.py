#!/usr/bin/env python3
"""Draws docs/speed.svg, the README's chart, from the figures in docs/benchmarks.md."""
import math
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
SECTION = "Whole algorithms"
TITLE = "Speed relative to the same source as unchecked CUDA, on an H100 (longer is faster)"

# In pixels. A bar starts at zero, and is FULL long where the two speeds are equal.
COLUMN, LABEL, FULL, TOP, ROW = 410, 140, 195, 58, 22

# It has a background of its own, since a site's theme need not be the browser's.
STYLE = """
  svg { font: 13px system-ui, sans-serif }
  .page { fill: #ffffff } text { fill: #1f2328 } .bar { fill: #3d85d8 } line { stroke: #1f2328 }
  @media (prefers-color-scheme: dark) {
    .page { fill: #0d1117 } text { fill: #e6edf3 } line { stroke: #e6edf3 }
  }
"""


def ratios() -> list[tuple[str, float]]:
    """Each program and its ratio, from the section's first table, the fastest first."""
    section = (DOCS / "benchmarks.md").read_text(encoding="utf-8").split(f"### {SECTION}\n")[1]
    table = re.findall(r"(?m)(?:^\|.*\n)+", section)[0]
    head, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]]
                      for line in table.splitlines())
    return sorted(((row[0], float(row[head.index("Ratio")])) for row in rows),
                  key=lambda pair: -pair[1])


def column(left: int, rows: list[tuple[str, float]]) -> list[str]:
    shapes = []
    for index, (name, ratio) in enumerate(rows):
        y = TOP + index * ROW
        shapes += [f'<text x="{left - 8}" y="{y + 12}" text-anchor="end">{name}</text>',
                   f'<rect class="bar" x="{left}" y="{y}" width="{ratio * FULL:.1f}" height="15"/>',
                   f'<text x="{left + COLUMN - LABEL - 6}" y="{y + 12}" text-anchor="end">'
                   f'{ratio:.3f}</text>']
    x = left + FULL
    return shapes + [f'<text x="{x}" y="{TOP - 10}" text-anchor="middle">nvcc -O3</text>',
                     f'<line x1="{x}" x2="{x}" y1="{TOP - 5}" y2="{TOP + len(rows) * ROW - 2}"/>']


def chart() -> str:
    rows = ratios()
    half = math.ceil(len(rows) / 2)
    width, height = 2 * COLUMN + 12, TOP + half * ROW + 10
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img">',
        "<!-- Made by tests/docs/chart.py -->",
        f"<title>{TITLE}</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="page" width="{width}" height="{height}" rx="6"/>',
        f'<text x="12" y="24" font-size="15" font-weight="bold">{TITLE}</text>',
        *column(LABEL, rows[:half]), *column(COLUMN + LABEL, rows[half:]),
        "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "speed.svg").write_text(chart(), encoding="utf-8")
