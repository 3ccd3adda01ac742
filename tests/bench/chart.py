"""Draws each row's ratio to the best peer, as a bar from 1 on a logarithmic axis."""

import io

from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image
from rows import format_ratio

COLOURS, SLOWER_COLOUR = ["#8fb8de", "#1f5f9e", "#2e9468", "#8a6fb5"], "#d1242f"
INCHES_PER_BAR, GAP = 0.15, 0.45


def draw_bar(axes, y, row, colour):
    is_slower = row.ratio < 1
    axes.barh(
        y,
        row.ratio - 1,
        0.9,
        left=1,
        color=colour,
        edgecolor=SLOWER_COLOUR if is_slower else "none",
        lw=2,
    )
    label = f"{format_ratio(row.ratio)}  {row.best_peer.replace('`', '')}"
    style = {"color": SLOWER_COLOUR, "weight": "bold"} if is_slower else {"color": "#333333"}
    position = {"xytext": (4, 0), "textcoords": "offset points", "va": "center"}
    axes.annotate(label, (max(row.ratio, 1), y), size=8.5, **position, **style)


def draw_chart(groups, path):
    figure = Figure(layout="constrained")
    axes, colours, labels, ratios, y = figure.subplots(), {}, {}, [], 0
    for title, workloads in groups.items():
        labels[y + 0.5], y = title, y + 2
        for workload, machines in workloads.items():
            rows_with_peers = {machine: row for machine, row in machines.items() if row.peers}
            if rows_with_peers:
                labels[y + (len(rows_with_peers) - 1) / 2] = workload.replace("`", "")
                for machine, row in rows_with_peers.items():
                    colour = colours.setdefault(machine, COLOURS[len(colours) % len(COLOURS)])
                    draw_bar(axes, y, row, colour)
                    ratios.append(row.ratio)
                    y += 1
                y += GAP
    # The upper limit includes a margin for the longest bar's label.
    limits = min(*ratios, 0.6) / 1.3, max(*ratios, 10) * 12
    ticks = [tick for tick in (0.03, 0.1, 0.3, 1, 3, 10, 30, 100) if limits[0] < tick < limits[1]]
    axes.set(xscale="log", xlim=limits, ylim=(y, -1))
    axes.set_xticks(ticks, [f"{tick:g}\N{MULTIPLICATION SIGN}" for tick in ticks])
    axes.set_yticks(list(labels), list(labels.values()), size=9.5)
    for label in axes.get_yticklabels():
        if label.get_text() in groups:
            label.set(weight="bold", size=11)
    axes.minorticks_off()
    axes.tick_params(length=0, labeltop=True)
    axes.spines[:].set_visible(False)
    axes.set_axisbelow(True)
    axes.grid(axis="x", color="#e4e4e4")
    axes.axvspan(limits[0], 1, color=SLOWER_COLOUR, alpha=0.07, lw=0, zorder=0)
    axes.axvline(1, color="black", lw=1)
    axes.set_xlabel("The best peer's time over gsig's. Left of the line, gsig is slower.")
    legend_handles = [Patch(color=colour, label=machine) for machine, colour in colours.items()]
    figure.legend(
        handles=legend_handles, loc="outside upper right", ncols=len(legend_handles), frameon=False
    )
    figure.set_size_inches(10.5, 1 + y * INCHES_PER_BAR)
    png_buffer = io.BytesIO()
    figure.savefig(png_buffer, dpi=130)
    palette = Image.open(png_buffer).convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE)
    palette.save(path, optimize=True)
