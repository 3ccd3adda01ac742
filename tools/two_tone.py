"""Writes the demo's signal, two tones in noise, to the WAV file that its argument names."""

import math
import random
import struct
import sys
from pathlib import Path

RATE = 1000
SAMPLE_COUNT = 100_000
NOISE_DEVIATION = 0.2
IEEE_FLOAT = 3


def evaluate_tones(t: float) -> float:
    if 10 < t <= 50:
        return math.cos(2 * math.pi * 32 * t)
    if 60 <= t < 90:
        return math.cos(2 * math.pi * 64 * t)
    return 0


def encode_chunk(name: bytes, body: bytes) -> bytes:
    return name + struct.pack("<I", len(body)) + body


def encode_float_wav(samples: list[float]) -> bytes:
    """The standard library's wave module writes only integers, which would clip the noise."""
    format_chunk = encode_chunk(
        b"fmt ", struct.pack("<HHIIHHH", IEEE_FLOAT, 1, RATE, 4 * RATE, 4, 32, 0)
    )
    fact_chunk = encode_chunk(b"fact", struct.pack("<I", len(samples)))
    data_chunk = encode_chunk(b"data", struct.pack(f"<{len(samples)}f", *samples))
    return encode_chunk(b"RIFF", b"WAVE" + format_chunk + fact_chunk + data_chunk)


def write_signal(path: Path) -> None:
    rng = random.Random(0)
    signal = [evaluate_tones(n / RATE) + rng.gauss(0, NOISE_DEVIATION) for n in range(SAMPLE_COUNT)]
    path.write_bytes(encode_float_wav(signal))


if __name__ == "__main__":
    write_signal(Path(sys.argv[1]))
