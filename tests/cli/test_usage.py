"""Command-line syntax, usage errors and help."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import write_example_matrices
from PIL import Image
from scipy.io import wavfile

MAN = Path(__file__).resolve().parents[2] / "man"
COMMANDS = [
    "cwt",
    "icwt",
    "stft",
    "istft",
    "spectrum",
    "ridges",
    "coherence",
    "dwt",
    "idwt",
    "threshold",
    "conv",
    "deconv",
    "xcorr",
    "align",
    "peaks",
    "find",
    "regions",
    "cut",
    "reduce",
    "normalize",
    "calc",
    "resample",
    "solve",
    "eigs",
    "pca",
    "convert",
    "info",
    "devices",
    "help",
]


@pytest.fixture
def signal(tmp_path):
    samples = np.random.default_rng(0).standard_normal(300).astype(np.float32)
    np.save(tmp_path / "x.npy", samples)
    return samples


# The input does not exist, so exit status 2 also shows that validation precedes reading.
@pytest.mark.parametrize(
    ("command", "expected_error"),
    [
        ("", "gsig help"),
        ("ctw x", "did you mean 'cwt'"),
        ("help covert", "did you mean 'convert'"),
        ("fourier x", "cwt, icwt, stft"),
        ("cwt x --wavlet morse", "did you mean '--wavelet'"),
        ("cwt x --wave morse", "did you mean '--wavelet'"),
        ("cwt x -wavelet morse", "did you mean '--wavelet'"),
        ("cwt x --xyzzy", "gsig help cwt"),
        ("cwt x -Z", "'-Z'"),
        ("cwt x --wavelet mores", "did you mean 'morse'"),
        ("cwt x --wavelet morlet", "Morlet wavelet is 'amor'"),
        ("cwt x --wavelet cmor1.5-1.0", "Morlet wavelet is 'amor'"),
        ("cwt x --wavelet db4", "morse, amor, bump or mexh"),
        ("cwt x --boundary edge", "symmetric, periodic or zero"),
        ("cwt x --device cdua", "did you mean 'cuda'"),
        ("cwt x --cmap virdis -o y.png", "did you mean 'viridis'"),
        ("cwt x --to pgn", "did you mean 'png'"),
        ("cwt x -o y.pnng", "did you mean 'png'"),
        ("convert x -o y.jpg", "does not write jpeg"),
        ("cwt x -o y.mp3", "does not write mp3"),
        ("cwt x --wavelet", "needs a value"),
        ("cwt x --db=1", "takes no value"),
        ("icwt x --voices 4", "--voices is an option of cwt, not of icwt"),
        ("--voices 4 cwt x", "goes after it"),
        ("info x -o y.csv", "--output is not an option of info"),
        ("devices x", "unexpected argument 'x'"),
        ("cwt x y.png", "an output follows -o"),
        ("conv x", "needs a kernel"),
        ("conv x guass:1.5", "did you mean 'gauss'"),
        ("conv x -k lopass:100", "did you mean 'lowpass'"),
        ("conv x -k median:3", "gauss, log, dog"),
        ("conv x -k box:3 --mode ful", "did you mean 'full'"),
        ("conv x k.npy y.npy", "'y.npy' is a third argument"),
        ("conv x y.npy -k box:3", "an output follows -o"),
        ("conv -k -", "standard input can be read only once"),
        ("cwt x then", "must follow 'then'"),
        ("cwt x then icwt y", "first command"),
        ("cwt x then info", "cannot be chained"),
        ("cwt x then icwt --fmin 9 --fmax 3", "--fmin 9 is above --fmax 3"),
        ("convert x then cwt --fmin 9 --fmax 3", "--fmin"),
        ("convert x --from raw", "--dtype"),
        ("convert x --shape 2,3", "--from raw"),
        ("cwt x --db -o y.npz", "--db is for a picture"),
        ("convert x --bits 16 -o y.npy", "--bits is for audio"),
    ],
)
def test_usage_error_includes_hint(gsig, command, expected_error):
    assert expected_error in gsig.expect_error(*command.split(), code=2)


@pytest.mark.parametrize(
    ("flag", "values"),
    [
        ("--fs", ["", "0", "-1", "1k", " 1", "1 ", "nan", "inf", "1e999", "0x10", "1,5"]),
        ("--start", ["-1", "1mm", "1x", "."]),
        ("--voices", ["0", "-1", "+1", "1.5", "1e1", "9" * 20]),
        ("-j", ["0", "99999"]),
        ("--dims", ["0", "9"]),
        ("--size", ["100", "100x", "0x100", "100x100x3", "99999999999x10"]),
        ("--clim", ["1", "1:", "2:1", "1:1", "0:inf"]),
        ("--shape", ["2,", "0", "2x3", "1,1,1,1,1,1,1,1,1", "9999999999,9999999999"]),
        ("--max-memory", ["0", "G", "1X", "1GG", "1e30"]),
        ("--channel", ["0", "", "1,,2", "3-1"]),
        ("--device", ["cuda:", "cuda:-1", "cuda:0x"]),
        ("--bits", ["12"]),
        ("--time-unit", ["", "x" * 16]),
    ],
)
def test_malformed_value_error_names_flag(gsig, flag, values):
    for value in values:
        assert gsig.expect_error("cwt", "x", flag, value, code=2).startswith(f"gsig: {flag}: ")


@pytest.mark.parametrize(
    "command",
    [
        "convert x.npy --start 7 -o y.npy",
        "convert --start=7 --output=y.npy x.npy",
        "--start 7 -qoy.npy convert x.npy",
        "convert -j1 --start 1 --start 7 -o y.npy -- x.npy",
        "convert x.npy then convert --start 7 -o y.npy",
    ],
)
def test_options_are_accepted_in_any_position_and_gnu_form(gsig, tmp_path, signal, command):
    gsig(*command.split())
    assert np.array_equal(np.load(tmp_path / "y.npy"), signal[7:])


@pytest.mark.parametrize("name", ["-v", "then"])
def test_double_dash_ends_option_parsing(gsig, tmp_path, signal, name):
    (tmp_path / "x.npy").rename(tmp_path / name)
    assert gsig("convert", "--to", "raw", "--", name).stdout == signal.tobytes()


def test_version_lists_backends(gsig):
    version, backends = gsig("--version").stdout.decode().splitlines()[:2]
    devices = json.loads(gsig("devices", "--json").stdout)
    assert re.fullmatch(r"gsig \d+\.\d+\.\d+", version)
    assert devices["cpu"]["simd"] in backends
    assert (devices["cuda_version"] or "without CUDA") in backends


def test_overview_lists_every_command(gsig):
    overview = gsig("--help").stdout.decode()
    listed = overview.split("Commands:\n")[1].split("\n\n")[0]
    assert re.findall(r"^  (\w+)", listed, re.MULTILINE) == COMMANDS
    assert gsig("help").stdout.decode() == overview


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_same_by_command_and_by_flag(gsig, command):
    page = gsig("help", command).stdout
    assert f"gsig {command}".encode() in page
    assert gsig(command, "--help").stdout == page


def test_command_help_details_its_options_and_only_lists_shared_options(gsig):
    command_help, shared_help = gsig("help", "deconv").stdout.decode().split("Shared options")
    assert re.findall(r"^(\w+):$", command_help, re.MULTILINE)[-2:] == ["Options", "Examples"]
    assert "At most 100000." in " ".join(command_help.split())
    documented = re.findall(
        r"^  (?:-\w, )?(--[\w-]+)", gsig("help", "options").stdout.decode(), re.M
    )
    assert "--max-memory" in documented
    assert re.findall(r"--[\w-]+", shared_help) == documented


@pytest.mark.parametrize("args", [[], *([command] for command in COMMANDS)], ids=str)
def test_man_page_is_current(gsig, args):
    page = MAN / ("-".join(["gsig", *args]) + ".1")
    assert gsig("help", *args, "--man").stdout == page.read_bytes(), "run `make man`"


@pytest.mark.parametrize("args", [[], *([command] for command in COMMANDS)], ids=str)
def test_examples_in_help_run(gsig, tmp_path, args):
    samples = np.sin(np.arange(12_000) / 5).astype(np.float32)
    wavfile.write(tmp_path / "input.wav", 1000, samples)
    wavfile.write(tmp_path / "room.wav", 1000, samples[:50])
    np.savetxt(tmp_path / "record.csv", samples[:500])
    samples.tofile(tmp_path / "capture.bin")
    gsig("cwt", "input.wav", "-o", "coefficients.npz")
    Image.fromarray((samples.reshape(100, 120) * 99 + 99).astype(np.uint8)).save(
        tmp_path / "photo.png"
    )
    write_example_matrices(tmp_path)
    wavfile.write(tmp_path / "stereo.wav", 1000, samples.reshape(-1, 2))
    photo = Image.open(tmp_path / "photo.png")
    (tmp_path / "frames").mkdir()
    for number in (1, 2):
        photo.save(tmp_path / "frames" / f"{number}.png")
    photo.crop((30, 20, 50, 40)).save(tmp_path / "part.png")
    photo.rotate(1).save(tmp_path / "moved.png")
    examples = gsig("help", *args).stdout.decode().split("Examples:\n")[1]
    lines = re.findall(r"^  gsig (.*)", examples, re.MULTILINE)
    assert lines
    for example in lines:
        command = f'gsig() {{ {shlex.quote(str(gsig.path))} "$@"; }}; gsig {example}'
        process = subprocess.run(
            command, shell=True, cwd=tmp_path, capture_output=True, check=False
        )
        assert process.returncode == 0, (example, process.stderr)
