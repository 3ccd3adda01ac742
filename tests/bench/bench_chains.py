"""Benchmarks the wall time of complete commands on each device."""

import wave
from functools import partial

import measure
import numpy as np
from rows import DeviceRow

TRIALS = "--fs 256 --fmin 4 --fmax 64 --values power --step 8"
REGIONS = "--values magnitude then regions --above 0.12"
CHAINS = {
    "minute": "cwt minute.wav -o a.png",
    "hour": "cwt hour.wav -o a.png",
    "minute-regions": f"cwt minute.wav {REGIONS}",
    "hour-regions": f"cwt hour.wav {REGIONS}",
    "minute-peaks": "cwt minute.wav then peaks --top 10",
    "trials": f"cwt 200x64x1024.npy {TRIALS} -o a.npy",
    "denoise": "dwt 8192x8192.npy then threshold --rule bayes then idwt -o a.npy",
    "volume": "conv 512x512x512.npy 7x7x7.npy -o a.npy",
    "volume-peaks": "conv 512x512x512.npy 7x7x7.npy then peaks --top 10",
    "template": "xcorr 8192x8192.npy 64x64.npy --normalize zncc --peak",
    "deconv": "deconv 64x512x512.npy gauss:2 -o a.npy",
    "lowpass": "conv hour.wav lowpass:100 --bits 16 -o a.wav",
}
MINUTES = {"minute.wav": 1, "hour.wav": 60}


def write_noise(path):
    rng = np.random.default_rng(0)
    if path.suffix == ".npy":
        np.save(path, rng.standard_normal(measure.parse_shape(path.stem), np.float32))
        return
    with wave.open(str(path), "wb") as wav_file:
        wav_file.setparams((1, 2, 48000, 0, "NONE", ""))
        for _ in range(MINUTES[path.name]):
            samples = rng.standard_normal(60 * 48000, np.float32) * 3000
            wav_file.writeframes(samples.astype("<i2").tobytes())


def bench_command_chain(directory, name):
    arguments = CHAINS[name].split()
    for argument in arguments:
        if argument in MINUTES or (argument[0].isdigit() and argument.endswith(".npy")):
            write_noise(directory / argument)

    def time_run(device):
        for output in directory.glob("a.*"):
            output.unlink()
        with open(directory / "a.csv", "w") as table:
            command = [measure.GSIG, *arguments, "-q", "--device", device]
            return measure.time_once(
                partial(measure.run_command, *command, cwd=directory, stdout=table)
            )

    devices = ["cpu", "cuda", "auto"] if measure.has_gpu() else ["cpu"]
    times = {
        device: measure.measure_median(partial(time_run, device), is_warm=True)
        for device in devices
    }
    return DeviceRow(f"`{CHAINS[name]}`", **times)


CASES = [(bench_command_chain, name) for name in CHAINS]
DIAGNOSTICS = []
