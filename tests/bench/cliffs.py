"""Prints the cost per output of edge cases, relative to a similar baseline case.

Usage: cliffs.py [PART]...
"""

import math
import sys

import measure

MAX_COST_RATIO = 3
WAVELETS = "haar db2 db8 db10 db20 db38 sym4 sym8 sym20 coif1 coif5 coif17 bior6.8 rbio3.9 dmey"
DOUBLE = "precision=double"


def generate_sweeps(size):
    """Yields (operation, baseline case, changes to it). Each case has about `size`² elements."""
    count, odd_size = size * size, size - 3
    square, cube_size = f"{size}x{size}", round(count ** (1 / 3))
    images = [f"{odd_size}x{odd_size}", f"{count // 16}x16", f"16x{count // 16}", f"{count // 3}x3"]
    images = [f"shape={shape}" for shape in images]
    images += [f"shape={count // n**2}x{n}x{n} dims=2" for n in (32, 101)]
    signals = [f"shape={count - 3}", *(f"shape={count // n}x{n} dims=1" for n in (64, 1001))]
    short = [f"samples={n} channels={count // 64 // n}" for n in (256, 4096)]
    yield (
        "cwt",
        f"samples={count // 64}",
        [
            *(f"samples={count // 64 - 3}", DOUBLE, *short, "voices=48"),
            *("wavelet=amor", "wavelet=bump", f"wavelet=amor {DOUBLE}", "time-bandwidth=6"),
            *("values=magnitude", "values=phase", "boundary=periodic", "boundary=zero"),
        ],
    )
    for direction in ("inverse=0", "inverse=1"):
        yield (
            "dwt",
            f"{direction} shape={square}",
            [*images, DOUBLE, "wavelet=cdf53", "wavelet=db4"],
        )
        yield (
            "dwt",
            f"{direction} shape={count}",
            [*signals, DOUBLE, f"shape={cube_size}x{cube_size}x{cube_size}"],
        )
        variants = [f"wavelet={name}" for name in WAVELETS.split()]
        variants += [f"boundary={name}" for name in ("zero", "periodization", "smooth")]
        yield "dwt", f"{direction} shape={square} wavelet=db4", [*images, DOUBLE, *variants]
        yield "dwt", f"{direction} shape={count} wavelet=db4", [*signals, DOUBLE]
    kernels = [f"kernel={taps}" for taps in ("6x6", "8x8", "1x49", "49x1")]
    yield "conv", f"shape={square} kernel=7x7", [*images, DOUBLE, *kernels, "boundary=symmetric"]
    yield "conv", f"shape={square} kernel=63x63", [*images[:1], DOUBLE, "kernel=64x64"]
    yield "conv", f"shape={count} kernel=63", [*signals, DOUBLE, "kernel=64"]
    yield "conv", f"shape={count} kernel=1025", [signals[0], signals[2], DOUBLE, "kernel=1024"]
    templates = ["with=21x21", "with=5x5", "with=3x131", DOUBLE]
    yield "xcorr", f"shape={square} with=20x20 normalize=zncc", [images[0], *templates]
    pair_count = count // 1024

    def format_pair_shapes(area, patch):
        return f"shape={pair_count}x{area}x{area} with={pair_count}x{patch}x{patch}"

    yield (
        "xcorr",
        f"{format_pair_shapes(26, 20)} dims=2",
        [
            format_pair_shapes(25, 19),
            format_pair_shapes(23, 17),
            format_pair_shapes(32, 16),
            DOUBLE,
        ],
    )
    length = count // 16
    yield (
        "xcorr",
        f"shape={length} with={length} mode=full",
        [f"shape={length + 7} with={length + 7}", "normalize=phat", DOUBLE],
    )


def parse_settings(text):
    return dict(argument.split("=") for argument in text.split())


def count_outputs(name, case):
    def parse_shape(key):
        return [int(size) for size in case[key].split("x")]

    if name == "cwt":
        return measure.time_kernel(name, **case, count=1)
    if name == "xcorr" and case.get("dims") == "2":
        pair_count, area, _ = parse_shape("shape")
        return pair_count * (area - parse_shape("with")[1] + 1) ** 2
    return math.prod(parse_shape("shape"))


def run_sweep(device, size, patterns):
    for name, baseline, changes in generate_sweeps(size):
        if patterns and not any(pattern in f"{name} {baseline}" for pattern in patterns):
            continue
        cases = [parse_settings(f"{baseline} {change}") for change in ("", *changes)]
        times = measure.time_kernels([(name, case) for case in cases], device=device, runs=5)
        baseline_cost, *costs = (
            ms / count_outputs(name, case) for ms, case in zip(times, cases, strict=True)
        )
        print(f"{device}: {name} {baseline}: {times[0]:.3g} ms")
        for change, cost in zip(changes, costs, strict=True):
            marker = "!" if cost > MAX_COST_RATIO * baseline_cost else " "
            print(f"{cost / baseline_cost:8.1f}{marker} {change}", flush=True)


if __name__ == "__main__":
    arguments = set(sys.argv[1:])
    patterns = arguments - {"cpu", "cuda"}
    if "cuda" not in arguments:
        run_sweep("cpu", 2048, patterns)
    if "cpu" not in arguments and measure.has_gpu():
        run_sweep("cuda", 8192, patterns)
