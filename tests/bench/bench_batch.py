"""Benchmarks of directories of inputs, timed as complete processes."""

import functools
import re
import subprocess
import time
from pathlib import Path

import floors
import measure
import numpy as np
from bench_blur import BLUR, LIBRARIES
from inputs import BATCH_SIZE, DENOISE, Batch, write_clip, write_photograph
from PIL import Image
from rows import Row, make_process_peer, time_peers

SCALOGRAM = ("cwt", "--plain", "--size", "224x224")
# Each workload has gsig's arguments, the row's description, and the peers. A peer has its modules
# and its maximum pixel error.
WORKLOADS = {
    "recode": (["convert"], "recoded", {"OpenCV": ("cv2", 0), "libvips": ("pyvips", 0)}),
    "blur": (BLUR, "blurred", LIBRARIES),
    "denoise": (DENOISE, "denoised", {"PyWavelets and OpenCV": ("cv2 pywt", 1)}),
}


def bench_directory_process(directory, workload):
    """The floor is the time of recoding alone, and for recoding that of copying the files."""
    arguments, description, libraries = WORKLOADS[workload]
    batch = Batch(directory, ".png", write_photograph)
    floor = None if workload == "recode" else batch.time_command(BATCH_SIZE, ["convert"])
    gsig_ms = batch.time_command(BATCH_SIZE, arguments)
    expected = np.asarray(Image.open(batch.out / "0.png"))

    def make_peer(modules, max_error_levels):
        def check():
            batch.check_count(BATCH_SIZE)
            measure.assert_same_pixels(Image.open(batch.out / "0.png"), expected, max_error_levels)

        args = modules.split()[0], workload, batch.prepare_inputs(BATCH_SIZE), batch.out
        command = measure.make_script_command("file_peers.py", *args)
        return make_process_peer(modules, command, setup=batch.clear_outputs, check=check)

    peers = time_peers({name: make_peer(*library) for name, library in libraries.items()})
    floor = floor or floors.time_file_copy(
        batch.prepare_inputs(BATCH_SIZE), batch.out, setup=batch.clear_outputs
    )
    return Row(f"{BATCH_SIZE:,} PNGs of 1024² {description}", gsig_ms, peers, floor)


def bench_batch_auto(directory):
    """Compares --device auto with each explicit device."""
    devices = ["cpu", "cuda"] if measure.has_gpu() else ["cpu"]
    images = Batch(directory / "images", ".png", write_photograph)
    clips = Batch(directory / "clips", ".wav", write_clip)
    for title, batch, arguments, counts in [
        ("PNGs of 1024² denoised", images, DENOISE, [1, 10, 100, BATCH_SIZE]),
        ("clips of 1 s to 224² scalograms", clips, SCALOGRAM, [1, 30, 1000, 10 * BATCH_SIZE]),
    ]:
        for count in sorted({min(count, counts[-1]) for count in counts}):
            times = {device: batch.time_command(count, arguments, device) for device in devices}
            yield Row(
                f"{count:,} {title}, auto", batch.time_command(count, arguments, "auto"), times
            )


def poll_peak_megabytes(command):
    """Polls /proc, because getrusage would include the launcher, whose peak can be larger."""
    peak = 0
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            # Some kernels do not report VmHWM.
            for kilobytes in re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", status):
                peak = max(peak, int(kilobytes) * 1024 / 1e6)
            time.sleep(0.002)
    assert process.returncode == 0
    assert peak, "this kernel does not report resident memory"
    return peak


def bench_batch_memory(directory):
    # With small images, 10,000 take only seconds, and memory that grows with their count is
    # visible.
    write_small_image = functools.partial(write_photograph, size=256)
    for title, batch, arguments in [
        ("PNGs of 256² denoised", Batch(directory / "images", ".png", write_small_image), DENOISE),
        ("clips of 1 s to scalograms", Batch(directory / "clips", ".wav", write_clip), SCALOGRAM),
    ]:
        peaks = []
        for count in (BATCH_SIZE, 10 * BATCH_SIZE):
            batch.clear_outputs()
            peaks.append(poll_peak_megabytes(batch.make_command(count, arguments)))
        title = f"Peak memory, {10 * BATCH_SIZE:,} {title}, cpu"
        yield Row(title, peaks[1], {f"{BATCH_SIZE:,} of them": peaks[0]}, unit="MB")


CASES = [(bench_directory_process, title) for title in WORKLOADS]
DIAGNOSTICS = [bench_batch_auto, bench_batch_memory]
