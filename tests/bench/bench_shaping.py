"""Benchmarks of cut, reduce, normalize, calc and resample. Array peers run on NumPy and CuPy."""

import functools
import importlib

import floors
import measure
import numpy as np
from rows import Row, make_process_peer, time_peers

ELEMENT_COUNT = 2**26
SHAPE = (1024, 65536)

# Each stage has the row's title, gsig-bench's settings, the peer, and its memory traffic as a
# multiple of one copy.
STAGES = {
    "mean": ("`reduce --mean time`", {"statistic": "mean"}, lambda xp, x: x.mean(1), 0.5),
    "std": (
        "`reduce --std channel`",
        {"statistic": "std", "axes": "channel"},
        lambda xp, x: x.std(0),
        0.5,
    ),
    "median": (
        "`reduce --median time`",
        {"statistic": "median"},
        lambda xp, x: xp.median(x, 1),
        0.5,
    ),
    "zscore": (
        "`normalize --zscore`",
        {"stage": "zscore"},
        lambda xp, x: (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True),
        1,
    ),
    "decibels": (
        "`normalize --decibels`",
        {"stage": "decibels"},
        lambda xp, x: 20 * xp.log10(abs(x)),
        1,
    ),
    "calc": (
        "`calc -e 'sqrt(a*a+1)/2'`",
        {"stage": "calc", "expression": "sqrt(a*a+1)/2"},
        lambda xp, x: xp.sqrt(x * x + 1) / 2,
        1,
    ),
    "cut": ("`cut` of all but two columns", {"stage": "cut"}, lambda xp, x: x[:, 1:-1].copy(), 1),
}


def time_stage(name, device, module, time_run):
    title, settings, peer, copy_factor = STAGES[name]
    gsig_ms = measure.time_kernel(
        "shaping", device=device, shape="x".join(map(str, SHAPE)), **settings
    )

    def time_peer():
        xp = importlib.import_module(module.lower())
        return time_run(functools.partial(peer, xp, xp.asarray(1 + measure.make_noise(SHAPE))))

    return Row(
        f"{title}, 1024\N{MULTIPLICATION SIGN}65536",
        gsig_ms,
        time_peers({module: time_peer}),
        copy_factor * floors.time_copy(device, 4 * ELEMENT_COUNT),
    )


def bench_shaping_cpu(_, name):
    return time_stage(name, "cpu", "NumPy", measure.time_on_cpu)


def bench_shaping_gpu(_, name):
    return time_stage(name, "cuda", "CuPy", measure.time_on_gpu)


def time_resampling(device, name, time_run):
    gsig_ms = measure.time_kernel("shaping", device=device, stage="resample", shape=ELEMENT_COUNT)
    floor = floors.estimate_direct_sum(
        device, 2 * ELEMENT_COUNT * (441 + 160) // 441, ELEMENT_COUNT * 135
    )
    return Row(
        "`resample` of 2²⁶ by 160/441",
        gsig_ms,
        time_peers({f"{name}, with a shorter filter": time_run}),
        floor,
    )


def bench_resample_cpu(_):
    from scipy.signal import resample_poly

    return time_resampling(
        "cpu",
        "SciPy",
        lambda: measure.time_on_cpu(
            functools.partial(resample_poly, measure.make_noise(ELEMENT_COUNT), 160, 441)
        ),
    )


def bench_resample_gpu(_):
    def time_peer():
        import cupy
        from cupyx.scipy.signal import resample_poly

        return measure.time_on_gpu(
            functools.partial(
                resample_poly, cupy.asarray(measure.make_noise(ELEMENT_COUNT)), 160, 441
            )
        )

    return time_resampling("cuda", "CuPy", time_peer)


def bench_trials_process(directory):
    """Computes baseline-normalized power over 400 trials of 64 channels at 128 Hz."""
    np.save(
        directory / "eeg.npy", np.random.default_rng(0).standard_normal((64, 401 * 384), np.float32)
    )
    (directory / "events.csv").write_text("time\n" + "".join(f"{3 * i + 2}\n" for i in range(400)))
    arguments = [
        "cut",
        directory / "eeg.npy",
        "--axes",
        "channel,time",
        "--fs",
        128,
        "--at",
        directory / "events.csv",
    ]
    arguments += """--span=-1s:2s then cwt --wavelet amor --fmin 4.9 --fmax 40 --values power
        then reduce --mean segment then normalize --baseline=-0.4s:-0.1s --decibels -o""".split()
    gsig_ms = measure.time_process(measure.GSIG, *arguments, directory / "ours.npy")

    def check():
        interior = (..., slice(130, -130))
        difference = (
            np.load(directory / "peer.npy")[interior] - np.load(directory / "ours.npy")[interior]
        )
        assert abs(difference).max() < 0.02, f"the peer differs by {abs(difference).max()} dB"

    peer = make_process_peer(
        "mne",
        measure.make_script_command("mne_trials.py", directory, measure.THREAD_COUNT),
        check=check,
    )
    return Row(
        "`cut`, `cwt`, `reduce` and `normalize` of 400 trials of 64 channels",
        gsig_ms,
        time_peers({"MNE": peer}),
    )


def bench_shaping_shapes(_):
    """Covers each work partitioning of the kernels."""
    cases = [
        {"statistic": statistic, "axes": axes, "shape": shape}
        for statistic in ["mean", "std", "argmax", "median"]
        for axes, shape in [
            ("time", ELEMENT_COUNT),
            ("time", "65536x1024"),
            ("time", "4194304x16"),
            ("channel", "8x8388608"),
            ("channel", "8192x8192"),
        ]
    ]
    cases += [
        {"stage": stage, "shape": shape}
        for stage in ["zscore", "cut"]
        for shape in [ELEMENT_COUNT, "65536x1024", "174762x384"]
    ]
    cases += [
        {"stage": "calc", "expression": text}
        for text in ["a", "2*a+1", "a*sin(time)", "where(a>9,exp(-a),a^2)"]
    ]
    for device in ["cuda"] if measure.has_gpu() else ["cpu"]:
        times = measure.time_kernels([("shaping", case) for case in cases], device=device)
        for case, gsig_ms in zip(cases, times, strict=True):
            yield Row(f"{' '.join(map(str, case.values()))}, {device}", gsig_ms)


CASES = [
    (bench_trials_process,),
    *((function, name) for function in (bench_shaping_cpu, bench_shaping_gpu) for name in STAGES),
    (bench_resample_cpu,),
    (bench_resample_gpu,),
]
DIAGNOSTICS = [bench_shaping_shapes]
