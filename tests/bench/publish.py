"""Writes the results in docs/bench to docs/performance.md, and draws docs/speed.png.

Usage: publish.py [DOCS]. A machine's name is the stem of its JSON file, in upper case.
"""

import json
import sys
from pathlib import Path

import chart
from measure import ROOT
from rows import COLUMNS, DEVICE_COLUMNS, GROUPS, DeviceRow, Row, format_header, format_line


def load_results(paths):
    """Returns the rows, indexed by group title, workload and machine."""
    groups = {group: {} for group in GROUPS}
    machines = [(path.stem.upper(), json.loads(path.read_text("utf-8"))) for path in paths]
    for name, saved in machines:
        cores = f"{saved['hardware']['threads']} cores"
        host = f"{name} host, {cores}" if saved["hardware"]["gpu"] else f"{name}, {cores}"
        for fields in saved["rows"].values():
            group = fields.pop("group")
            row = (DeviceRow if group == "chain" else Row)(**fields)
            groups[group].setdefault(row.work, {})[name if group == "gpu" else host] = row
    return {GROUPS[group]: workloads for group, workloads in groups.items() if workloads}


def format_table(groups):
    yield format_header("Work", "On", *COLUMNS)
    for title, workloads in groups.items():
        yield format_line(f"**{title}**", *[""] * 5)
        for workload, rows in workloads.items():
            yield from (
                format_line(workload, machine, *row.format_cells()) for machine, row in rows.items()
            )


def format_device_table(workloads):
    yield format_header("`gsig …`", "On", *DEVICE_COLUMNS)
    for workload, rows in workloads.items():
        yield from (
            format_line(workload, machine, *row.format_cells()) for machine, row in rows.items()
        )


def replace_section(page, name, lines):
    begin, end = f"<!-- {name}:begin -->", f"<!-- {name}:end -->"
    before, _, remainder = page.read_text("utf-8").partition(begin)
    _, end_marker, after = remainder.partition(end)
    if not end_marker:
        sys.exit(f"{page} must hold the lines {begin} and {end}")
    page.write_text("\n".join([before + begin, "", *lines, "", end + after]), "utf-8")


def main(docs):
    page, groups = docs / "performance.md", load_results(sorted(docs.glob("bench/*.json")))
    if not groups:
        sys.exit(f"{docs}/bench must hold saved runs")
    replace_section(page, "devices", format_device_table(groups.pop(GROUPS["chain"], {})))
    replace_section(page, "bench", format_table(groups))
    chart.draw_chart(groups, docs / "speed.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "docs")
