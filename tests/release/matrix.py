"""The test matrix of inputs, commands and output formats, and decoding of the results."""

import io
import itertools
import json
import subprocess
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy.io import loadmat, savemat, wavfile

RESULTS_PATH = Path(__file__).with_name("results.jsonl")


def make_texture(*shape):
    """Returns a smooth, irregular pattern in [0, 1] that is independent of the NumPy version."""
    n = np.arange(np.prod(shape), dtype=float).reshape(shape)
    waves = sum(
        np.sin(coordinates * (0.5 + 0.13 * i)) for i, coordinates in enumerate(np.indices(shape))
    )
    return 0.5 + (waves / len(shape) + 0.3 * np.sin(0.37 * n * n)) / 2.7


def write_inputs(directory):
    pcm = (40000 * (make_texture(200, 2) - 0.5)).astype("<i2")
    wavfile.write(directory / "mono.wav", 8000, pcm[:, 0].copy())
    wavfile.write(directory / "stereo.wav", 8000, pcm)
    rows = [f"{1900 + i / 4},{a:.4f},{b:.4f}\n" for i, (a, b) in enumerate(make_texture(80, 2))]
    (directory / "years.csv").write_text("time (years),rain,sun\n" + "".join(rows))
    (directory / "named.csv").write_text(
        "level\n" + "".join(f"{v:.4f}\n" for v in make_texture(70))
    )
    np.savetxt(directory / "matrix.csv", make_texture(20, 24), "%.4f", ",")
    np.savetxt(directory / "taps.csv", make_texture(5), "%.4f")
    np.save(directory / "line.npy", make_texture(90))
    np.save(directory / "complex.npy", make_texture(90) + 1j * make_texture(90)[::-1])
    np.save(directory / "rows.npy", make_texture(3, 64).astype("f4"))
    np.save(directory / "plane.npy", 100 * make_texture(20, 24))
    np.save(directory / "cube.npy", make_texture(4, 20, 24).astype("f4"))
    np.save(directory / "patch.npy", make_texture(5, 6))
    for name, channels in ("grey", 1), ("colour", 3), ("alpha", 4):
        pixels = (255 * make_texture(20, 24, channels)).astype("u1")
        Image.fromarray(pixels.squeeze()).save(directory / f"{name}.png")
    pixels16 = (4000 * make_texture(3, 5, 2, 20, 24)).astype("u2")
    tifffile.imwrite(directory / "stack.tif", pixels16[0, :, 0], photometric="minisblack")
    tifffile.imwrite(directory / "rgb.tif", (255 * make_texture(5, 20, 24, 3)).astype("u1"))
    calibration = {"resolution": (5, 5), "imagej": True}
    for name, axes, pixels in (
        ("movie", "TYX", pixels16[0, :, 0]),
        ("dyes", "CYX", pixels16[0, 0]),
        ("hyper", "TZCYX", pixels16),
    ):
        metadata = {"axes": axes, "unit": "um", "finterval": 30, "spacing": 0.5}
        tifffile.imwrite(directory / f"{name}.tif", pixels, metadata=metadata, **calibration)
    tifffile.imwrite(directory / "x.ome.tif", pixels16[0], ome=True, metadata={"axes": "ZCYX"})
    savemat(directory / "sensors.mat", {"x": make_texture(90, 2), "fs": 250.0})
    savemat(directory / "cube.mat", {"x": make_texture(20, 24, 4)})


INPUTS = [
    "mono.wav",
    "mono.wav --start 0.005 --duration 0.015",
    "stereo.wav",
    "stereo.wav --channel 2",
    "stereo.wav --dims 2",
    "years.csv",
    "years.csv --channel sun --fs 12",
    "named.csv",
    "matrix.csv --dims 2",
    "line.npy",
    "line.npy --fs 4 --time-unit year",
    "line.npy --start 10",
    "complex.npy --fs 100",
    "rows.npy",
    "rows.npy --fs 100",
    "rows.npy --dims 1",
    "rows.npy --dims 1 --fs 100",
    "rows.npy --channel 3,1",
    "plane.npy",
    "cube.npy",
    "cube.npy --dims 2",
    "cube.npy --dims 1 --fs 10",
    "cube.npy --channel 2",
    "cube.npy --gray",
    "grey.png",
    "grey.png --dims 1",
    "grey.png --dims 1 --fs 4 --time-unit year",
    "colour.png",
    "colour.png --gray",
    "colour.png --channel 3,1",
    "colour.png --dims 3",
    "alpha.png",
    "stack.tif",
    "stack.tif --dims 2",
    "rgb.tif",
    "movie.tif",
    "movie.tif --dims 2",
    "movie.tif --fs 10",
    "dyes.tif",
    "dyes.tif --channel 2",
    "hyper.tif",
    "hyper.tif --channel 2 --dims 2",
    "hyper.tif --fs 10",
    "x.ome.tif",
    "sensors.mat",
    "cube.mat",
    "cube.mat --dims 2",
]

# The input is inserted after the first word. "|" denotes a pipe.
COMMANDS = [
    "convert",
    "cwt --voices 2",
    "cwt --voices 2 --values power --step 3 then peaks --top 2",
    "cwt --voices 2 --values phase",
    "cwt --voices 2 | icwt",
    "cwt --voices 2 | regions --above 0.1",
    "cwt --voices 2 | peaks --array residual",
    "dwt --levels 2",
    "dwt --levels 2 --wavelet db2 then threshold --rule bayes then idwt",
    "dwt --levels 2 --wavelet cdf53 | idwt",
    "dwt --levels 2 | idwt --drop-levels 1",
    "dwt --levels 2 | convert --array approx",
    "threshold --keep 0.25",
    "conv -k gauss:1",
    "conv -k lowpass:0.2 --boundary edge",
    "conv -k taps.csv --mode full",
    "conv -k patch.npy",
    "conv -k box:3 -k box:1",
    "conv -k box:3 -k box:1 | conv -k box:3",
    "conv -k box:3 -k box:1 then find --above 0.7",
    "conv -k box:3 --mode valid | peaks",
    "xcorr --max-lag 3",
    "xcorr --max-lag 3 --normalize coeff | peaks",
    "xcorr --with patch.npy --normalize zncc --peak",
    "xcorr --with mono.wav --max-lag 9",
    "xcorr --with grey.png --mode valid",
    "xcorr --with-channel 1 --peak",
    "xcorr --with plane.npy --window 6",
    "peaks --subpixel --min-distance 4",
    "find --above 0.7",
    "regions --above otsu",
]
FORMATS = ["npz", "npy", "csv", "png", "tiff", "wav", "mat"]


def generate_command_lines():
    for command, source, kind in itertools.product(COMMANDS, INPUTS, FORMATS):
        name, _, remaining_args = command.partition(" ")
        yield " ".join(f"{name} {source} {remaining_args} --to {kind}".split())


def run_pipeline(program, line, directory):
    """Returns (exit status, stdout, stderr), stopping at the first stage that fails."""
    output = messages = b""
    for stage in line.split(" | "):
        process = subprocess.run(
            [program, *stage.split()], input=output, capture_output=True, cwd=directory, check=False
        )
        output, messages = process.stdout, messages + process.stderr
        if process.returncode:
            break
    return process.returncode, output, messages.decode()


def is_number(cell):
    try:
        complex(cell)
    except ValueError:
        return False
    return True


def parse_csv_arrays(text):
    rows = [row.split(",") for row in text.splitlines()]
    names = None if is_number(rows[0][0]) else rows.pop(0)
    cells = np.array([[complex(cell) for cell in row] for row in rows])
    if names is None:
        return {"rows": cells}
    return dict(zip(names, cells.reshape(-1, len(names)).T, strict=True))


def decode_output(output, kind):
    """Returns the named arrays of `output` in order, and its metadata."""
    file = io.BytesIO(output)
    if kind in ("npz", "mat"):
        arrays = dict(np.load(file)) if kind == "npz" else loadmat(file)
        meta = json.loads(arrays.pop("meta").item())
        return {name: array for name, array in arrays.items() if name[:2] != "__"}, meta
    if kind == "csv":
        return parse_csv_arrays(output.decode()), {}
    if kind == "wav":
        rate, samples = wavfile.read(file)
        return {"samples": samples}, {"rate": rate}
    loaders = {"npy": np.load, "tiff": tifffile.imread, "png": lambda f: np.array(Image.open(f))}
    return {kind: loaders[kind](file)}, {}


def is_superset(new, old):
    """Returns whether `new` contains all of `old`. It may have extra keys and columns."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(
            is_superset(new.get(key, [])[: len(old[key])], old[key])
            if key == "columns"
            else is_superset(new.get(key), old[key])
            for key in old
        )
    if isinstance(old, float) and isinstance(new, float):
        return abs(new - old) <= 1e-6 * abs(old)
    return new == old


def compute_fingerprint(array):
    """Returns dtype, shape, norm, and a weighted sum that is sensitive to element order."""
    values = array.ravel().astype(complex)
    weights = np.exp(1j * np.arange(values.size) ** 1.5)
    sums = np.linalg.norm(values), np.sum(values * weights).real
    return [str(array.dtype), list(array.shape), *(float(f"{value:.8g}") for value in sums)]
