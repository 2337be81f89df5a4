"""Draw the README's table of ratios as docs/speed.svg: `python -m bench.chart`."""

import math
import re
from html import escape
from pathlib import Path

ROOT = Path(__file__).parents[1]
LEFT, DECADE, ROW = 250, 240, 24  # pixels


def ratios() -> list[tuple[str, float]]:
    rows = re.findall(r"^\| ([^|]+) \| ([\d.]+)×", (ROOT / "README.md").read_text(), re.MULTILINE)
    return [(work.replace("`", ""), float(ratio)) for work, ratio in rows]


def draw(rows: list[tuple[str, float]]) -> str:
    width, bottom = LEFT + 1.85 * DECADE, ROW * len(rows) + 8
    parts = [f'<rect width="{width:.0f}" height="{bottom + 44}" fill="white"/>']

    def text(x: float, y: float, words: str, anchor: str) -> None:
        parts.append(f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>')

    for tick in (1, 2, 5, 10, 20, 50):
        x = LEFT + DECADE * math.log10(tick)
        parts.append(f'<path d="M{x:.0f} 4V{bottom}" stroke="#ddd"/>')
        text(x, bottom + 16, f"{tick}×", "middle")
    for row, (work, ratio) in enumerate(rows):
        length, top = DECADE * math.log10(ratio), ROW * row + 10
        parts.append(
            f'<rect x="{LEFT}" y="{top}" width="{length:.0f}" height="16" fill="#2a6f97"/>'
        )
        text(LEFT - 8, top + 13, work, "end")
        text(LEFT + length + 5, top + 13, f"{ratio:.3g}×", "start")
    text(LEFT + 0.85 * DECADE, bottom + 36, "Times faster than the fastest peer", "middle")
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{bottom + 44}" '
        'font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


if __name__ == "__main__":
    (ROOT / "docs/speed.svg").write_text(draw(ratios()))
