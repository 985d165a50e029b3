"""Draws how many times faster librnn_c is than each peer, as SVG."""

import math
from html import escape
from itertools import cycle

COLOURS = "#1f6fb4", "#e08a1e", "#8a8f98", "#3a9a5c", "#9467bd"
LEFT, TOP, UNIT, BAR = 240, 70, 48, 12
LONGEST = 12
# Times by a problem's name and sizes, and then by contender, with ours first.
Table = dict[tuple[str, str], dict[str, float]]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def draw(title: str, table: Table) -> str:
    ours, *peers = next(iter(table.values()))
    colours, row_height = dict(zip(peers, cycle(COLOURS))), max(len(peers), 2) * (BAR + 1) + 9
    width, bottom = LEFT + LONGEST * UNIT + 70, TOP + row_height * len(table)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(16, 26, title, 'font-size="15" font-weight="bold"'),
    ]
    for index, (peer, colour) in enumerate(colours.items()):
        parts.append(
            f'<rect x="{LEFT + 140 * index}" y="42" width="12" height="12" fill="{colour}"/>'
        )
        parts.append(text(LEFT + 140 * index + 18, 52, peer))
    for tick in range(LONGEST + 1):
        x, colour = LEFT + tick * UNIT, "#888" if tick == 1 else "#e4e4e4"
        parts.append(f'<path d="M{x} {TOP - 6}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x, bottom + 16, f"{tick}×", 'text-anchor="middle"'))
    for row, ((name, description), times) in enumerate(table.items()):
        top = TOP + row_height * row
        parts.append(text(LEFT - 10, top + 12, name, 'text-anchor="end" font-weight="bold"'))
        parts.append(
            text(LEFT - 10, top + 26, description, 'text-anchor="end" font-size="11" fill="#666"')
        )
        for index, peer in enumerate(each for each in peers if math.isfinite(times[each])):
            speedup = times[peer] / times[ours]
            y, length = top + index * (BAR + 1), min(speedup, LONGEST) * UNIT
            parts.append(
                f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="{BAR}" fill="{colours[peer]}"/>'
            )
            label = f"{'… ' if speedup > LONGEST else ''}{speedup:.1f}×"
            parts.append(text(LEFT + length + 4, y + BAR - 1, label, 'font-size="10"'))
    return "\n".join([*parts, "</svg>\n"])
