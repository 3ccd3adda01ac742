"""A chain of local operators streams under --max-memory, and equals an unlimited run."""

import dataclasses
import io
import os
import random

import numpy as np
import pytest
import tifffile
from helpers import assert_close, read_table
from scipy.io import wavfile

SEED_COUNT = int(os.environ.get("GSIG_CHAIN_SEEDS", "3"))
LIMIT = "6M"  # smaller than any source in floating point


@dataclasses.dataclass
class Source:
    command: str  # produces the chain's input
    shape: dict
    kernels: list
    pipe: str | None = None
    is_sequential: bool = False  # cannot be read twice
    is_complex: bool = False
    limit: str = LIMIT


SIGNAL_KERNELS = ["gauss:3", "box:4", "box:301", "signal_kernel.npy"]
IMAGE_KERNELS = ["gauss:1.5", "box:4", "sobel-x", "image_kernel.npy"]
VOLUME_KERNELS = ["gauss:0.5", "box:3", "volume_kernel.npy"]
SIGNAL = {"time": 1_700_003}
STEREO = {"channel": 2, "time": 900_001}
SOURCES = {
    "signal": Source("convert signal.npy --fs 1000", SIGNAL, SIGNAL_KERNELS),
    "compressed": Source(
        "convert signal.npz --fs 1000", SIGNAL, SIGNAL_KERNELS, is_sequential=True
    ),
    "channels": Source("convert stereo.npy --fs 1000 --axes channel,time", STEREO, SIGNAL_KERNELS),
    "audio": Source("convert stereo.wav", STEREO, SIGNAL_KERNELS),
    "audio-pipe": Source("convert", STEREO, SIGNAL_KERNELS, "stereo.wav", is_sequential=True),
    "image": Source("convert image.npy --axes y,x", {"y": 1201, "x": 1500}, IMAGE_KERNELS),
    "volume": Source("convert volume.tif", {"z": 150, "y": 100, "x": 131}, VOLUME_KERNELS),
    "cwt": Source(
        "cwt short.npy --fs 1000 --voices 4 --fmin 10 --values magnitude",
        {"time": 150_001},
        ["gauss:1", "box:3", "image_kernel.npy"],
        limit="12M",
    ),
    "stft": Source(
        "stft signal.npy --fs 1000 --window 64 --hop 64",
        {"time": 26_000},
        ["gauss:1", "box:3", "image_kernel.npy"],
        is_complex=True,
    ),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    rng = np.random.default_rng(28)
    signal = rng.standard_normal(SIGNAL["time"], np.float32)
    stereo = rng.standard_normal(tuple(STEREO.values()), np.float32)
    np.save(directory / "signal.npy", signal)
    np.savez_compressed(directory / "signal.npz", signal)
    np.save(directory / "short.npy", signal[:150_001])
    np.save(directory / "stereo.npy", stereo)
    wavfile.write(directory / "stereo.wav", 1000, (stereo.T * 4000).astype(np.int16))
    np.save(directory / "image.npy", rng.standard_normal((1201, 1500), np.float32))
    volume = rng.standard_normal((150, 100, 131), np.float32)
    tifffile.imwrite(directory / "volume.tif", volume, imagej=True, metadata={"axes": "ZYX"})
    for name, shape in {"signal": 10, "image": (4, 5), "volume": (2, 3, 4)}.items():
        np.save(directory / f"{name}_kernel.npy", rng.uniform(0, 1, shape) / np.prod(shape))
    return directory


def draw_conv(rng, source, inputs):
    kernel = rng.choice(source.kernels)
    boundaries = ["zero", "edge", "symmetric", "reflect"]
    if not source.is_sequential:
        boundaries.append("periodic")
    modes = ["same"] if source.command.startswith(("cwt", "stft")) else ["same", "full", "valid"]
    path = inputs / kernel if kernel.endswith(".npy") else kernel
    return f"conv -k {path} --boundary {rng.choice(boundaries)} --mode {rng.choice(modes)}"


def draw_cut(rng, source, inputs):
    axis = rng.choice([name for name in source.shape if name != "channel"])
    return f"cut --where {axis}={rng.randrange(1, 9)}:-{rng.randrange(1, 9)}"


def draw_calc(rng, source, inputs):
    return f"calc -e {rng.choice(['2*a+1', 'abs(a)', f'a*({list(source.shape)[-1]}/100+1)'])}"


def draw_threshold(rng, source, inputs):
    return f"threshold --value {rng.uniform(0.001, 0.02):.4f}"


def draw_resample(rng, source, inputs):
    return f"resample --rate {rng.choice([750, 900, 1100]) / (64 if source.is_complex else 1)}"


def draw_chain(rng, source, inputs):
    generators = [draw_conv, draw_conv, draw_cut, draw_calc, draw_threshold]
    if "time" in source.shape:
        generators.append(draw_resample)
    return [draw(rng, source, inputs) for draw in rng.choices(generators, k=4)]


def run_chain(gsig, inputs, source, stages, *options):
    args = [
        inputs / word if (inputs / word).is_file() else word
        for word in " then ".join([source.command, *stages]).split()
    ]
    stdin = (inputs / source.pipe).read_bytes() if source.pipe else None
    return gsig(*args, *options, stdin=stdin)


def read_values(process, is_audio):
    file = io.BytesIO(process.stdout)
    return wavfile.read(file)[1] if is_audio else np.load(file)


@pytest.mark.parametrize("seed", range(SEED_COUNT))
@pytest.mark.parametrize("name", SOURCES)
def test_random_chain_equals_unlimited_run(gsig, inputs, device, name, seed):
    source = SOURCES[name]
    stages = draw_chain(random.Random(f"{name} {seed}"), source, inputs)
    is_audio = name.startswith("audio")
    options = ["--device", device, "--to", *(["wav", "--bits", "32"] if is_audio else ["npy"])]
    expected = run_chain(gsig, inputs, source, stages, *options)
    actual = run_chain(gsig, inputs, source, stages, *options, "--max-memory", source.limit)
    assert_close(read_values(actual, is_audio), read_values(expected, is_audio))


@pytest.mark.parametrize(
    "stage",
    [
        "cut --where time=1s:299s",
        "conv -k gauss:2",
        "threshold --value 0.1",
        "resample --rate 800",
        "cut --where time=1s:299s then threshold --value 0.1 then conv -k box:3",
    ],
)
@pytest.mark.parametrize("values", ["complex", "magnitude"])
def test_peaks_after_cwt_and_local_stage_equal_unlimited_run(gsig, tmp_path, device, values, stage):
    np.save(tmp_path / "x.npy", np.random.default_rng(1).standard_normal(300_001, np.float32))
    command = f"cwt x.npy --fs 1000 --voices 2 --values {values} then {stage} then peaks --top 5"
    expected = read_table(gsig(*command.split(), "--device", device))
    actual = read_table(gsig(*command.split(), "--device", device, "--max-memory", "30M"))
    assert len(expected) == 5
    for column in expected.dtype.names:
        np.testing.assert_allclose(actual[column], expected[column], 1e-5, err_msg=column)


def test_missing_value_in_large_pipe_is_rejected(gsig, inputs, tmp_path):
    command = (
        "convert then calc -e where(time>800,nan,a) then conv -k box:3 -o out.wav --max-memory 6M"
    )
    assert "read only once" in gsig.expect_error(
        *command.split(), stdin=(inputs / "stereo.wav").read_bytes()
    )
    assert not (tmp_path / "out.wav").exists()


def test_cut_of_large_npz_verifies_its_checksum(gsig, tmp_path):
    np.savez(tmp_path / "x.npz", np.ones(2_000_000, np.float32))
    damaged = bytearray((tmp_path / "x.npz").read_bytes())
    damaged[1000] ^= 1
    (tmp_path / "x.npz").write_bytes(damaged)
    command = "cut x.npz --where time=0:1000 --max-memory 6M -o part.npy"
    assert "x.npz" in gsig.expect_error(*command.split())
    assert not (tmp_path / "part.npy").exists()


@pytest.mark.parametrize("shape", [(6, 300, 5000), (3000, 30, 100)])
def test_cut_reads_listed_channels_of_large_file(gsig, tmp_path, device, shape):
    values = np.random.default_rng(2).standard_normal(shape, np.float32)
    np.save(tmp_path / "x.npy", values)
    options = ["--axes", "channel,y,x", "--max-memory", "50M", "--device", device]
    gsig("cut", "x.npy", "--where", f"channel={shape[0]},1,3,2", *options, "-o", "part.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "part.npy"), values[[-1, 0, 2, 1]])
