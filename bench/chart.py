"""Draw the README's table of ratios as docs/speed.svg: `python -m bench.chart`."""

import math
import re
from html import escape
from pathlib import Path

ROOT = Path(__file__).parents[1]
LEFT, BARS, RIGHT, ROW = 250, 400, 44, 24  # pixels
TICKS = [step * 10**power for power in range(4) for step in (1, 2, 5)]


def ratios() -> list[tuple[str, float]]:
    rows = re.findall(r"^\| ([^|]+) \| ([\d.]+)×", (ROOT / "README.md").read_text(), re.MULTILINE)
    return [(work.replace("`", ""), float(ratio)) for work, ratio in rows]


def draw(rows: list[tuple[str, float]]) -> str:
    end = next(tick for tick in TICKS[1:] if tick >= max(ratio for _, ratio in rows))
    decade, width, bottom = BARS / math.log10(end), LEFT + BARS + RIGHT, ROW * len(rows) + 8
    parts = [f'<rect width="{width}" height="{bottom + 44}" fill="white"/>']

    def text(x: float, y: float, words: str, anchor: str) -> None:
        parts.append(f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>')

    for tick in TICKS[: TICKS.index(end) + 1]:
        x = LEFT + decade * math.log10(tick)
        parts.append(f'<path d="M{x:.0f} 4V{bottom}" stroke="#ddd"/>')
        text(x, bottom + 16, f"{tick}×", "middle")
    for row, (work, ratio) in enumerate(rows):
        length, top = decade * math.log10(max(ratio, 1)), ROW * row + 10
        parts.append(
            f'<rect x="{LEFT}" y="{top}" width="{length:.0f}" height="16" fill="#2a6f97"/>'
        )
        text(LEFT - 8, top + 13, work, "end")
        text(LEFT + length + 5, top + 13, f"{ratio:.3g}×", "start")
    text(LEFT + BARS / 2, bottom + 36, "Times faster than the fastest peer", "middle")
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 44}" '
        'font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


if __name__ == "__main__":
    (ROOT / "docs/speed.svg").write_text(draw(ratios()))
