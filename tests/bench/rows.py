"""Result rows, the timing of peers, and Markdown formatting."""

import importlib.util
import sys
from dataclasses import dataclass, field

import measure

# A case is named after its function, whose name ends in one of these group keys.
GROUPS = {
    "process": "Whole process",
    "cpu": "CPU, in memory",
    "gpu": "GPU, in memory",
    "chain": "Whole process, on each device",
}


@dataclass
class Row:
    work: str
    gsig: float
    peers: dict[str, float] = field(default_factory=dict)
    floor: float | None = None
    unit: str = "ms"

    @property
    def best_peer(self):
        return min(self.peers, key=self.peers.get, default=None)

    @property
    def ratio(self):
        return self.peers[self.best_peer] / self.gsig if self.peers else None

    def format_cells(self):
        """Returns gsig's time, the best peer, the ratio (bold if below 1) and floor / time."""
        peer = ratio = ""
        if self.peers:
            peer = f"{self.best_peer}, {format_number(self.peers[self.best_peer])} {self.unit}"
            ratio = (
                format_ratio(self.ratio) if self.ratio >= 1 else f"**{format_ratio(self.ratio)}**"
            )
        floor_fraction = f"{self.floor / self.gsig:.0%}" if self.floor else ""
        return [f"{format_number(self.gsig)} {self.unit}", peer, ratio, floor_fraction]


@dataclass
class DeviceRow:
    """The milliseconds for each value of --device."""

    work: str
    cpu: float
    cuda: float | None = None
    auto: float | None = None

    def format_cells(self):
        if self.cuda is None:
            return [f"{format_number(self.cpu)} ms", "", "", ""]
        durations = [f"{format_number(value)} ms" for value in (self.cpu, self.cuda, self.auto)]
        return [*durations, format_ratio(self.cpu / self.cuda)]


COLUMNS = ["gsig", "Best peer", "Ratio", "Share of floor"]
DEVICE_COLUMNS = ["CPU", "GPU", "`auto`", "CPU over GPU"]


def format_number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def format_ratio(ratio):
    return f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}\N{MULTIPLICATION SIGN}"


def format_line(*cells):
    return f"| {' | '.join(cells)} |"


def format_header(*names):
    return f"{format_line(*names)}\n{'|---' * len(names)}|"


failures = []


def report_failure(description, error):
    failures.append(description)
    print(f"FAILED {description}: {error!r}", file=sys.stderr)


def time_peers(peers):
    """Calls each peer for its time. A peer that is missing or fails is logged and omitted."""
    results = {}
    for name, time_run in peers.items():
        try:
            results[name] = time_run()
        except ModuleNotFoundError as error:
            print(f"skipped the peer {name}: {error.name} is not installed", file=sys.stderr)
        except Exception as error:
            report_failure(f"the peer {name}", error)
        measure.free_gpu_caches()
    return results


def make_process_peer(modules, command, **options):
    """Returns a peer for `time_peers` that times `command`, which requires `modules`."""

    def time_run():
        for module in modules.split():
            if not importlib.util.find_spec(module):
                raise ModuleNotFoundError(name=module)
        return measure.time_process(*command, **options)

    return time_run
