"""Writes the inputs of the manual's examples to the directory given as the argument.

All are synthetic and seeded, and need only the standard library.
"""

import math
import random
import struct
import sys
import wave
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import two_tone

Rows = list[list[float]]
Point = tuple[float, float]  # y, x

RATE = 8000
DELAY = 120  # the delay of far.wav relative to near.wav, in samples
IMAGE_SIZE = 256


def write_wav(path: Path, samples: Iterable[float], rate: int = RATE, channels: int = 1) -> None:
    """The samples of several channels are interleaved."""
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes(b"".join(struct.pack("<h", round(32767 * x)) for x in samples))


def write_png(path: Path, rows: Rows) -> None:
    def encode_chunk(name: bytes, body: bytes) -> bytes:
        checksum = zlib.crc32(name + body)
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", checksum)

    header = struct.pack(">IIBBBBB", len(rows[0]), len(rows), 8, 0, 0, 0, 0)
    pixels = b"".join(bytes([0, *(min(max(round(v), 0), 255) for v in row)]) for row in rows)
    chunks = (
        encode_chunk(b"IHDR", header)
        + encode_chunk(b"IDAT", zlib.compress(pixels))
        + encode_chunk(b"IEND", b"")
    )
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


def pack_values(code: str, values: Iterable[float], order: str = "<") -> bytes:
    value_list = list(values)
    return struct.pack(f"{order}{len(value_list)}{code}", *value_list)


def flatten_pages(pages: Iterable[Rows]) -> list[float]:
    return [value for rows in pages for row in rows for value in row]


def write_csv(path: Path, header: str, rows: Iterable[Sequence[float]]) -> None:
    lines = [",".join(f"{value:g}" for value in row) for row in rows]
    path.write_text("\n".join([header, *lines]).lstrip() + "\n")


def write_npy(path: Path, shape: tuple[int, ...], values: Iterable[float]) -> None:
    header = repr({"descr": "<f8", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    start = b"\x93NUMPY\1\0" + struct.pack("<H", len(header))
    path.write_bytes(start + header.encode() + pack_values("d", values))


def write_mat(path: Path, variables: dict[str, Rows]) -> None:
    """Writes MAT version 4. Each variable is a list of its columns."""
    with path.open("wb") as file:
        for name, columns in variables.items():
            file.write(struct.pack("<5i", 0, len(columns[0]), len(columns), 0, len(name) + 1))
            file.write(name.encode() + b"\0" + pack_values("d", flatten_pages([columns])))


def write_mtx(path: Path, order: int, entries: dict[tuple[int, int], float]) -> None:
    """Writes a symmetric sparse matrix from its lower triangle. Indices are zero-based."""
    lines = ["%%MatrixMarket matrix coordinate real symmetric", f"{order} {order} {len(entries)}"]
    lines += [f"{row + 1} {column + 1} {value:g}" for (row, column), value in entries.items()]
    path.write_text("\n".join(lines) + "\n")


def write_tiff(path: Path, pages: list[Rows], description: str, pixel_um: float) -> None:
    """Writes a 16-bit ImageJ stack. `description` contains ImageJ's lines about the axes."""
    text, short, long, rational = 2, 3, 4, 5
    height, width = len(pages[0]), len(pages[0][0])
    description_bytes = (
        f"ImageJ=1.54f\nimages={len(pages)}\n{description}\nunit=um\n".encode().ljust(127)
    )
    resolution_offset, description_offset, pixel_offset, page_bytes = 8, 16, 144, 2 * height * width
    ifd_offset = pixel_offset + len(pages) * page_bytes
    data = (
        b"II*\0"
        + struct.pack("<3I", ifd_offset, round(1000 / pixel_um), 1000)
        + description_bytes
        + b"\0"
    )
    data += pack_values("H", (max(round(value), 0) for value in flatten_pages(pages)))
    for page in range(len(pages)):
        tags = [
            (256, long, 1, width),
            (257, long, 1, height),
            (258, short, 1, 16),  # bits
            (262, short, 1, 1),  # black is zero
            (270, text, len(description_bytes) + 1, description_offset),
            (273, long, 1, pixel_offset + page * page_bytes),
            (279, long, 1, page_bytes),
            (282, rational, 1, resolution_offset),
            (283, rational, 1, resolution_offset),
            (296, short, 1, 1),  # the description gives the resolution's unit
        ]
        data += struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
        data += struct.pack("<I", len(data) + 4 if page + 1 < len(pages) else 0)
    path.write_bytes(data)


def write_fits(path: Path, rows: Rows) -> None:
    block_bytes = 2880
    cards = {"SIMPLE": "T", "BITPIX": -32, "NAXIS": 2, "NAXIS1": len(rows[0]), "NAXIS2": len(rows)}
    header = "".join(f"{key:8}= {value:>20}".ljust(80) for key, value in cards.items()) + "END"
    pixels = pack_values("f", flatten_pages([rows]), ">")
    path.write_bytes(
        header.ljust(block_bytes).encode() + pixels + bytes(-len(pixels) % block_bytes)
    )


def write_nifti(path: Path, shape: Sequence[int], spacings: Sequence[float], data: bytes) -> None:
    """Writes float32 `data`. `shape` and `spacings` are x, y, z and time, in mm and seconds."""
    header = bytearray(352)
    struct.pack_into("<i", header, 0, 348)
    struct.pack_into("<8h", header, 40, 4, *shape, 1, 1, 1)
    struct.pack_into("<2h", header, 70, 16, 32)  # type and bits
    struct.pack_into("<9f", header, 76, 1, *spacings, 1, 1, 1, len(header))
    struct.pack_into("B", header, 123, 2 | 8)  # units
    struct.pack_into("4s", header, 344, b"n+1")
    path.write_bytes(header + data)


def write_edf(path: Path, channels: dict[str, list[float]], rate: int, onsets: list[float]) -> None:
    """Writes EDF+ in microvolts, with one-second records. Each onset is annotated `flash`."""

    def format_fields(width: int, *values: object) -> str:
        return "".join(str(value).ljust(width) for value in values)

    count, seconds = len(channels) + 1, len(next(iter(channels.values()))) // rate
    header = format_fields(8, 0) + format_fields(80, "X X X X", "Startdate X X X X")
    header += format_fields(8, "01.01.00", "00.00.00", 256 * (count + 1)) + format_fields(
        44, "EDF+C"
    )
    header += (
        format_fields(8, seconds, 1)
        + format_fields(4, count)
        + format_fields(16, *channels, "EDF Annotations")
    )
    header += (
        format_fields(80, "") * count
        + format_fields(8, "uV") * len(channels)
        + format_fields(8, "")
    )
    header += "".join(format_fields(8, end) * count for end in (-327.68, 327.67, -32768, 32767))
    header += (
        format_fields(80, "") * count
        + format_fields(8, rate) * count
        + format_fields(32, "") * count
    )
    with path.open("wb") as file:
        file.write(header.encode())
        for second in range(seconds):
            for samples in channels.values():
                file.write(
                    pack_values("h", (round(100 * x) for x in samples[second * rate :][:rate]))
                )
            annotations = [f"+{t:.3f}\x14flash\x14\0" for t in onsets if int(t) == second]
            file.write(
                "".join([f"+{second}\x14\x14\0", *annotations]).encode().ljust(2 * rate, b"\0")
            )


def make_sample_times(seconds: float, rate: int = RATE) -> list[float]:
    return [n / rate for n in range(round(seconds * rate))]


def evaluate_gaussian(distance: float, width: float) -> float:
    return math.exp(-0.5 * (distance / width) ** 2)


def synthesize_tone(pitch: Callable[[float], float], seconds: float) -> list[float]:
    """Returns a unit-amplitude tone whose frequency at time t is `pitch(t)`."""
    phase, samples = 0.0, []
    for t in make_sample_times(seconds):
        phase += 2 * math.pi * pitch(t) / RATE
        samples.append(math.sin(phase))
    return samples


def make_red_noise(count: int, lag1: float, deviation: float, rng: random.Random) -> list[float]:
    samples = [rng.gauss(0, deviation)]
    while len(samples) < count:
        samples.append(lag1 * samples[-1] + rng.gauss(0, deviation * math.sqrt(1 - lag1**2)))
    return samples


def add_noise(rows: Rows, deviation: float, rng: random.Random) -> Rows:
    return [[value + rng.gauss(0, deviation) for value in row] for row in rows]


def draw_blobs(
    centres: Iterable[Point], radius: float, peak: float, width: int = IMAGE_SIZE
) -> Rows:
    rows = [[0.0] * width for _ in range(IMAGE_SIZE)]
    extent = math.ceil(4 * radius)
    for cy, cx in centres:
        for y in range(max(int(cy) - extent, 0), min(int(cy) + extent + 1, IMAGE_SIZE)):
            for x in range(max(int(cx) - extent, 0), min(int(cx) + extent + 1, width)):
                rows[y][x] += peak * evaluate_gaussian(math.hypot(y - cy, x - cx), radius)
    return rows


def make_random_points(count: int, rng: random.Random, width: int = IMAGE_SIZE) -> list[Point]:
    return [(rng.uniform(0, IMAGE_SIZE), rng.uniform(0, width)) for _ in range(count)]


def write_calls(directory: Path) -> None:
    sweep = synthesize_tone(lambda t: 60 * 2 ** (2.5 * t), 2)
    warble = synthesize_tone(lambda t: 1200 + 400 * math.sin(2 * math.pi * 3 * t), 2)
    call = [
        0.3 * a + 0.3 * b * evaluate_gaussian(t - 0.6, 0.2)
        for t, a, b in zip(make_sample_times(2), sweep, warble, strict=True)
    ]
    call[round(1.6 * RATE)] += 0.6
    write_wav(directory / "call.wav", call)

    pitches: dict[str, Callable[[float], float]] = {
        "rise": lambda t: 50 * 2 ** (5 * t),
        "fall": lambda t: 1600 / 2 ** (5 * t),
        "warble": lambda t: 400 * 2 ** math.sin(2 * math.pi * 3 * t),
        "steps": lambda t: 100 * 2 ** int(4 * t),
    }
    for name, pitch in pitches.items():
        write_wav(directory / "clips" / f"{name}.wav", (0.5 * x for x in synthesize_tone(pitch, 1)))


def write_pulses(directory: Path) -> None:
    """Writes a pulse train with a period of 0.8 s, plus 50 Hz mains interference."""
    samples = (
        0.5 * evaluate_gaussian(t % 0.8 - 0.25, 0.02)
        + 0.2 * evaluate_gaussian(t % 0.8 - 0.5, 0.05)
        + 0.3 * math.sin(2 * math.pi * 50 * t)
        for t in make_sample_times(3.2, 1000)
    )
    write_wav(directory / "pulse.wav", samples, 1000)


def write_microphones(directory: Path, rng: random.Random) -> None:
    """Writes one noise source as two microphones record it. far.wav also contains an echo."""
    source = [rng.gauss(0, 0.1) for _ in range(RATE)]
    far = (
        0.6 * source[n - DELAY] + 0.3 * source[n - 290] + rng.gauss(0, 0.05) for n in range(RATE)
    )
    write_wav(directory / "near.wav", source)
    write_wav(directory / "far.wav", far)
    pairs = (x for n in range(RATE) for x in (source[n], source[n - 9]))
    write_wav(directory / "stereo.wav", pairs, channels=2)
    write_wav(directory / "room.wav", (source[n] * math.exp(-n / 100) for n in range(500)))


def write_shapes(directory: Path, rng: random.Random) -> None:
    def compute_intensity(y: int, x: int) -> float:
        if math.hypot(y - 90, x - 90) < 56:
            return 200 - 0.6 * math.hypot(y - 70, x - 70)
        if 144 <= y < 224 and 128 <= x < 224:
            return 170 + 35 * math.sin(x / 4)
        return 50 + y / 5

    rows = [[compute_intensity(y, x) for x in range(IMAGE_SIZE)] for y in range(IMAGE_SIZE)]
    write_png(directory / "noisy.png", add_noise(rows, 20, rng))
    spots = [
        [60 + value for value in row] for row in draw_blobs(make_random_points(60, rng), 7, 60)
    ]
    for name, image in ("shapes", rows), ("spots", spots):
        write_png(directory / "originals" / f"{name}.png", image)
        write_png(directory / "degraded" / f"{name}.png", add_noise(image, 20, rng))


def write_scene(directory: Path, rng: random.Random) -> None:
    """part.png is a crop of scene.png at row 70 and column 150, with reduced contrast."""
    scene = draw_blobs(make_random_points(700, rng), 3, 70)
    write_png(directory / "scene.png", scene)
    write_png(
        directory / "part.png", [[40 + 0.7 * v for v in row[150:198]] for row in scene[70:118]]
    )


def write_vortex(directory: Path, rng: random.Random) -> None:
    width = 2 * IMAGE_SIZE

    def rotate_point(point: Point) -> Point:
        y, x = point[0] - IMAGE_SIZE / 2, point[1] - width / 2
        angle = 0.08 * evaluate_gaussian(math.hypot(y, x), 90)
        cos, sin = math.cos(angle), math.sin(angle)
        return IMAGE_SIZE / 2 + y * cos + x * sin, width / 2 + x * cos - y * sin + 1

    particles = make_random_points(3000, rng, width)
    write_png(directory / "a.png", draw_blobs(particles, 0.9, 200, width))
    write_png(directory / "b.png", draw_blobs(map(rotate_point, particles), 0.9, 200, width))


def write_cells(directory: Path, rng: random.Random) -> None:
    """Writes frames of 16 spots, which move one pixel to the right per frame."""
    grid = range(32, IMAGE_SIZE, 64)
    centres = [(y + rng.uniform(-18, 18), x + rng.uniform(-18, 18)) for y in grid for x in grid]
    for frame in (1, 2, 3):
        spots = draw_blobs(((y, x + frame) for y, x in centres), 6, 150)
        write_png(directory / "frames" / f"{frame}.png", add_noise(spots, 20, rng))
    (directory / "cells.png").write_bytes((directory / "frames" / "1.png").read_bytes())


def write_climate(directory: Path, rng: random.Random) -> None:
    """Writes an intermittent 4-year cycle, and two records with a 12-year cycle in antiphase."""
    years = [1880 + quarter / 4 for quarter in range(560)]
    cycle = [
        (evaluate_gaussian(t - 1910, 12) + evaluate_gaussian(t - 1985, 14))
        * math.sin(math.pi * t / 2)
        for t in years
    ]
    sea = map(sum, zip(cycle, make_red_noise(len(years), 0.6, 0.4, rng), strict=True))
    write_csv(directory / "sea.csv", "year,temperature", zip(years, sea, strict=True))
    for name, first, sign in ("pressure", 1850, 1), ("ice", 1820, -1):
        record = [
            (t, sign * 2 * evaluate_gaussian(t - 1950, 35) * math.sin(2 * math.pi * t / 12) + noise)
            for t, noise in enumerate(make_red_noise(2020 - first, 0.2, 1, rng), first)
        ]
        write_csv(directory / f"{name}.csv", f"year,{name}", record)


def write_eeg(directory: Path, rng: random.Random) -> None:
    """Writes 60 trials. Each evokes a 20 Hz burst, then damps the 10 Hz rhythm, mainly at Oz."""
    rate = 128
    onsets = [2 + 3 * trial + rng.randrange(64) / rate for trial in range(60)]
    channels = {}
    for name, strength in ("Fz", 0.3), ("Oz", 1.0):
        samples, phase = make_red_noise(184 * rate, 0.8, 6, rng), 0.0
        for n in range(len(samples)):
            time_since_onset = min((n / rate - onset for onset in onsets), key=abs)
            phase += 2 * math.pi * 10 / rate + rng.gauss(0, 0.1)
            samples[n] += (
                8
                * (1 - 0.8 * strength * evaluate_gaussian(time_since_onset - 0.6, 0.2))
                * math.sin(phase)
            )
            samples[n] += (
                8
                * strength
                * evaluate_gaussian(time_since_onset - 0.2, 0.05)
                * math.sin(40 * math.pi * time_since_onset)
            )
        channels[name] = samples
    write_edf(directory / "eeg.edf", channels, rate, onsets)
    write_mat(directory / "trial.mat", {"eeg": [samples[:500] for samples in channels.values()]})


def write_birds(directory: Path, rng: random.Random) -> None:
    """Writes two recordings, each of six calls in noise."""
    pitches: list[Callable[[float], float]] = [
        lambda t: 900 + 8000 * t,
        lambda t: 2600 - 7000 * t,
        lambda t: 1500 + 300 * math.sin(2 * math.pi * 15 * t),
    ]
    for name in "dawn", "dusk":
        samples = [rng.gauss(0, 0.02) for _ in make_sample_times(4)]
        for call in range(6):
            start = round((0.25 + 0.6 * call + rng.uniform(0, 0.2)) * RATE)
            for n, x in enumerate(synthesize_tone(pitches[call % 3], 0.2)):
                samples[start + n] += 0.4 * x * math.sin(math.pi * n / (0.2 * RATE))
        write_wav(directory / "birds" / f"{name}.wav", samples)


def write_bearing(directory: Path, rng: random.Random) -> None:
    """A bearing fault excites a 3 kHz resonance at 81 Hz, added to the shaft's 25 Hz tone."""
    rate = 16000
    vibration = [
        math.exp(-900 * (t % (1 / 81))) * math.sin(2 * math.pi * 3000 * (t % (1 / 81)))
        + 2 * math.sin(2 * math.pi * 25 * t)
        + rng.gauss(0, 0.4)
        for t in make_sample_times(2, rate)
    ]
    write_mat(directory / "bearing.mat", {"vibration": [vibration], "fs": [[rate]]})


def write_detectors(directory: Path, rng: random.Random) -> None:
    """Writes a chirp at 8 s plus drift. At the east detector it is 7 ms earlier, and inverted."""
    rate = 2000

    def evaluate_chirp(t: float) -> float:
        return evaluate_gaussian(t - 8, 0.04) * math.sin(
            2 * math.pi * (120 * (t - 8) + 400 * (t - 8) ** 2)
        )

    for name, lead, sign in ("west", 0, 1), ("east", 0.007, -1):
        drift = zip(
            make_sample_times(16, rate), make_red_noise(16 * rate, 0.999, 0.1, rng), strict=True
        )
        samples = (noise + 0.03 * sign * evaluate_chirp(t + lead) for t, noise in drift)
        write_wav(directory / f"{name}.wav", samples, rate)


def write_microscopy(directory: Path, rng: random.Random) -> None:
    """Writes a movie drifting by (1.5, -0.5) pixels per frame, and a stack of 9 blurred beads."""
    centres = make_random_points(150, rng)
    frames = [
        draw_blobs(((y + 1.5 * n, x - 0.5 * n) for y, x in centres), 3, 400) for n in range(5)
    ]
    movie = [
        add_noise([[100 + value for value in row] for row in rows], 10, rng) for rows in frames
    ]
    write_tiff(directory / "movie.tif", movie, "frames=5\nfinterval=0.5", 0.1)

    pairs = [(rng.uniform(4, 11), y, x) for y, x in ((14, 18), (20, 70), (46, 42), (50, 80))]
    beads = [*pairs, *((z, y + 2, x + 4.5) for z, y, x in pairs), (8, 30, 24)]

    def sample_intensity(z: int, y: int, x: int) -> float:
        contributions = (
            evaluate_gaussian(z - c, 1.5) * evaluate_gaussian(math.hypot(y - b, x - a), 2)
            for c, b, a in beads
        )
        mean = 20 + 900 * sum(contributions)
        return rng.gauss(mean, math.sqrt(mean))

    stack = [[[sample_intensity(z, y, x) for x in range(96)] for y in range(64)] for z in range(16)]
    write_tiff(directory / "beads.tif", stack, "slices=16\nspacing=0.3", 0.1)


def write_wake(directory: Path, rng: random.Random) -> None:
    """Writes particles that pass a cylinder at 4 pixels per frame, and decelerate in its wake."""
    width, centre, radius = 2 * IMAGE_SIZE, (IMAGE_SIZE / 2, 90), 30

    def advect_point(point: Point) -> Point:
        y, x = point[0] - centre[0], point[1] - centre[1]
        spread = radius + 0.04 * max(x, 0)
        deficit = (
            0.6 * radius / spread * evaluate_gaussian(y, spread) * (1 + math.tanh(x / radius)) / 2
        )
        return point[0], (point[1] + 4 * (1 - deficit)) % width

    mask = [
        [255.0 * (math.dist((y, x), centre) > radius) for x in range(width)]
        for y in range(IMAGE_SIZE)
    ]
    write_png(directory / "cylinder.png", mask)
    particles = make_random_points(4000, rng, width)
    for frame in range(1, 5):
        visible_particles = (point for point in particles if math.dist(point, centre) > radius)
        write_png(
            directory / "wake" / f"{frame}.png", draw_blobs(visible_particles, 0.9, 200, width)
        )
        particles = [advect_point(point) for point in particles]


def write_scans(directory: Path, rng: random.Random) -> None:
    """Writes three noisy volumes of a sphere with a bright spot, and an image of 40 stars."""

    def compute_intensity(z: int, y: int, x: int) -> float:
        is_inside = math.hypot(3 * (z - 8), 2 * (y - 24), 2.4 * (x - 24)) < 40
        return is_inside * (
            100 + 60 * evaluate_gaussian(math.hypot(1.5 * (z - 8), y - 18, x - 30), 3)
        )

    volume = [compute_intensity(z, y, x) for z in range(16) for y in range(48) for x in range(48)]
    data = pack_values("f", (value + rng.gauss(0, 25) for value in volume * 3))
    write_nifti(directory / "scan.nii", (48, 48, 16, 3), (2, 2, 3, 2), data)

    groups = [draw_blobs(make_random_points(10, rng), 1.5, peak) for peak in (25, 50, 100, 300)]
    sky: Rows = [
        [500 + sum(intensities) for intensities in zip(*rows, strict=True)]
        for rows in zip(*groups, strict=True)
    ]
    write_fits(directory / "sky.fits", add_noise(sky, 6, rng))


def write_matrices(directory: Path, rng: random.Random) -> None:
    write_csv(directory / "a.csv", "", [(4, 1, 0), (1, 3, 1), (0, 1, 2)])
    write_csv(directory / "b.csv", "", [(6,), (10,), (8,)])
    cells = [(row, column) for row in range(4) for column in range(4)]
    covariances = (k + (row == column) for k in range(5) for row, column in cells)
    write_npy(directory / "covariances.npy", (5, 4, 4), covariances)
    for name, size in ("areas", 26), ("patches", 20):
        write_npy(
            directory / f"{name}.npy", (3, size, size), make_red_noise(3 * size**2, 0, 1, rng)
        )

    # A line 2 + 0.5 x, measured with noise.
    write_csv(directory / "design.csv", "", [(1, x) for x in range(50)])
    write_csv(
        directory / "measured.csv", "", [(2 + 0.5 * x + rng.gauss(0, 0.1),) for x in range(50)]
    )

    # Two triangles with one edge between them; the stiffness of 200 masses joined by springs.
    edges = [(1, 0), (2, 0), (2, 1), (3, 2), (4, 3), (5, 3), (5, 4)]
    write_mtx(directory / "graph.mtx", 6, dict.fromkeys(edges, 1))
    springs = {(n, n): 2.0 for n in range(200)} | {(n + 1, n): -1.0 for n in range(199)}
    write_mtx(directory / "springs.mtx", 200, springs)

    # Six sensors that each record a different mixture of a slow sinusoid and a pulse train.
    gains = [(0.3, 0.1), (0.25, -0.2), (0.2, 0.3), (-0.2, 0.3), (0.15, -0.1), (0.3, 0.05)]
    samples = (
        a * math.sin(2 * math.pi * 1.5 * t)
        + b * evaluate_gaussian(t % 0.5 - 0.25, 0.02)
        + rng.gauss(0, 0.02)
        for t in make_sample_times(4, 250)
        for a, b in gains
    )
    write_wav(directory / "sensors.wav", samples, 250, len(gains))


def write_all(directory: Path) -> None:
    for name in "birds", "clips", "degraded", "frames", "originals", "wake":
        (directory / name).mkdir(parents=True, exist_ok=True)
    two_tone.write_signal(directory / "input.wav")
    write_calls(directory)
    write_pulses(directory)
    for write in (
        write_microphones,
        write_shapes,
        write_scene,
        write_vortex,
        write_cells,
        write_climate,
        write_eeg,
        write_birds,
        write_bearing,
        write_detectors,
        write_microscopy,
        write_wake,
        write_scans,
        write_matrices,
    ):
        write(directory, random.Random(0))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: example_inputs.py FOLDER")
    write_all(Path(sys.argv[1]))
