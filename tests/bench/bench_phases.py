"""Reports the time of each phase, for examples like those in the README."""

import statistics

import inputs
import measure
import numpy as np
from rows import format_header, format_line, format_number

EXAMPLES = [
    "cwt two-tone.wav -o scalogram.png",
    "cwt two-tone.wav -o coefficients.npz",
    "icwt coefficients.npz --fmin 20 --fmax 40 -o band.csv",
    f"dwt noisy.png {' '.join(inputs.DENOISE[1:])} -o clean.png",
    "conv large.tif gauss:2 --boundary symmetric -o smooth.tif",
    "conv late.wav -k lowpass:4000 -o low.wav",
    "xcorr late.wav early.wav --normalize phat --peak -o delay.csv",
    "xcorr a.png b.png --window 32 --passes 3 -o motion.png",
    "regions large.tif --above otsu -o spots.csv",
    "conv noisy.png -k gauss:2 then regions --above 140 -o spots.csv",
]


def profile_example(directory, example):
    runs = []

    def run_example():
        runs.append(measure.time_phases(*example.split(), cwd=directory))

    wall_ms = measure.time_on_cpu(run_example)
    medians = {name: statistics.median(run[name] for run in runs[1:]) for name in runs[0]}
    medians["the rest"] = wall_ms - sum(medians.values())
    breakdown = ", ".join(f"{name} {time:.1f}" for name, time in medians.items())
    return format_line(f"`{example}`", format_number(wall_ms), breakdown)


def bench_phases(directory):
    inputs.write_two_tones(directory)
    inputs.write_delayed_pair(directory, 123)
    inputs.write_particle_frames(directory)
    inputs.write_photograph(directory / "noisy.png", np.random.default_rng(0))
    inputs.write_photograph(directory / "large.tif", np.random.default_rng(0), 4096)
    yield "\n" + format_header("Example", "Wall time, ms", "Phases, ms")
    for example in EXAMPLES:
        yield profile_example(directory, example)


DIAGNOSTICS = [bench_phases]
