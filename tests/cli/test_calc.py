"""calc, and the options that select a second operand."""

import io

import numpy as np
import pytest
import tifffile
from helpers import assert_close, assert_same, encode_npy, read_arrays, read_axes, read_table
from PIL import Image
from scipy.io import wavfile

FUNCTIONS = {
    name: getattr(np, name)
    for name in [
        "abs",
        "real",
        "imag",
        "angle",
        "conj",
        "sqrt",
        "exp",
        "log",
        "log10",
        "sin",
        "cos",
        "sign",
        "where",
        "pi",
        "nan",
    ]
} | {"min": np.minimum, "max": np.maximum}
GENERIC_EXPRESSIONS = [
    "-a^2+2^-b*3", "a/b-b/(a+4)", "a^3-b^-2", "abs(a)^b", "exp(1j*pi*a)*conj(b)", "sin(a)*cos(b)",
    "sign(a)+angle(b)+imag(a)-real(b)", "(a==a)+2*(a!=b)", "2^3^0.5*a - b - 2 - 3/4/5",
]  # fmt: skip
REAL_EXPRESSIONS = [
    "where(a>=b, min(a,0), max(b,0.5))",
    "(a<b)*1-(a>0)*2+(b<=0)*4",
    "log(abs(a))+log10(b^2)+sqrt(abs(b))",
]
COMPLEX_EXPRESSIONS = ["log(a)+log10(b)+sqrt(a)", "a^b", "where(abs(a)>1, b, 0)"]


def parse_npy(process):
    return np.load(io.BytesIO(process.stdout))


@pytest.mark.parametrize(
    ("expression", "dtype"),
    [(text, dtype) for text in GENERIC_EXPRESSIONS + REAL_EXPRESSIONS for dtype in ["f4", "f8"]]
    + [(text, "c16") for text in GENERIC_EXPRESSIONS + COMPLEX_EXPRESSIONS],
)
def test_expression_equals_numpy(gsig, tmp_path, device, expression, dtype):
    rng = np.random.default_rng(0)
    a, b = (
        (rng.normal(size=(*shape, 2)) @ [1, 1j if dtype == "c16" else 0]).astype(dtype)
        for shape in [(3, 700), (700,)]
    )
    np.save(tmp_path / "a.npy", a), np.save(tmp_path / "b.npy", b)
    exact = {"a": a.astype(np.result_type(a, "f8")), "b": b.astype(np.result_type(b, "f8"))}
    expected = eval(expression.replace("^", "**"), FUNCTIONS | exact)
    actual = parse_npy(
        gsig("calc", "a.npy", "b.npy", "-e", expression, "--to", "npy", "--device", device)
    )
    assert_close(actual, expected, 2e-6 if dtype == "f4" else 1e-11)


@pytest.mark.parametrize("name", ["log", "log10", "exp"])
def test_single_precision_is_accurate_over_full_range(gsig, device, name):
    magnitudes = np.geomspace(1e-44, 3e38, 5000) if name != "exp" else np.linspace(-110, 90, 5000)
    x = np.concatenate([magnitudes, [0, -1, 1]]).astype("f4")
    actual = parse_npy(
        gsig("calc", "-e", f"{name}(a)", "--to", "npy", "--device", device, stdin=encode_npy(x))
    )
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            actual, FUNCTIONS[name](x.astype("f8")).astype("f4"), 4e-7, 3e-45
        )


def test_coordinates_use_double_precision(gsig, device):
    args = [
        "-e",
        "a+sin(2*pi*50*time)*channel",
        "--axes",
        "channel,time",
        "--fs",
        1000,
        "--t0",
        86400,
    ]
    actual = parse_npy(
        gsig(
            "calc",
            *args,
            "--to",
            "npy",
            "--device",
            device,
            stdin=encode_npy(np.zeros((2, 3000), "f4")),
        )
    )
    assert_close(actual, np.outer([1, 2], np.sin(2 * np.pi * 50 * np.arange(3000) / 1000)), 1e-6)


def test_long_array_is_evaluated_in_chunks(gsig, device):
    x = encode_npy(np.random.default_rng(0).normal(size=40000).astype("f4"))
    original = read_arrays(gsig("cwt", "--device", device, stdin=x))
    mapped = read_arrays(
        gsig("cwt", "--device", device, "then", "calc", "-e", "abs(a)*freq", stdin=x)
    )
    assert_close(mapped["cfs"], abs(original["cfs"]) * original["freq"][:, None])
    assert set(mapped) == {"cfs", "freq", "coi", "meta"}


@pytest.mark.parametrize("pair", [("cwt", "icwt"), ("dwt", "idwt")])
def test_coefficients_remain_invertible(gsig, device, pair):
    x = np.random.default_rng(0).normal(size=300)
    process = gsig(
        pair[0],
        "--device",
        device,
        "then",
        "calc",
        "-e",
        "a*2/2",
        "then",
        pair[1],
        "--to",
        "npy",
        stdin=encode_npy(x),
    )
    assert_close(parse_npy(process), x, 1e-11)


def test_generated_nans_are_reported_and_preserved(gsig, device):
    x, calc_args = encode_npy(np.array([4.0, -1, 16, 0])), ["calc", "--device", device, "-e"]
    process = gsig(*calc_args, "sqrt(a)", stdin=x)
    assert "1 of the 4 values" in process.stderr
    assert read_table(gsig("reduce", "--mean", "all", stdin=process.stdout))["value"] == [2]
    assert not gsig(*calc_args, "where(a>0, a, nan)", stdin=x).stderr
    assert "cannot work around missing" in gsig.expect_error(
        *calc_args, "1/a", "then", "cwt", stdin=x
    )
    assert gsig(*calc_args, "1/(a+9)", "then", "cwt", stdin=x).stdout
    assert "missing" in gsig.expect_error(
        *calc_args, "sqrt(a)", "-q", "--fs", 8000, "-o", "x.wav", stdin=x
    )


def test_tiff_preserves_fractions_and_png_preserves_bit_depth(gsig, tmp_path):
    pixels = np.arange(200, dtype="u1").reshape(10, 20)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    gsig("calc", "a.png", "-e", "a/8-3", "-o", "b.tif")
    gsig("calc", "a.png", "-e", "255-a", "-o", "b.png")
    assert_same(tifffile.imread(tmp_path / "b.tif"), pixels.astype("f4") / 8 - 3)
    assert_same(np.asarray(Image.open(tmp_path / "b.png")), 255 - pixels)


@pytest.mark.parametrize(
    ("expression", "expected_error"),
    [
        ("a+*2", "column 3"),
        ("(a", "column 3"),
        ("a)", "column 2"),
        ("2a", "column 2"),
        ("", "column 1"),
        ("a**2", "a^2"),
        ("1+tan(a)", "column 3"),
        ("min(a)", "takes 2"),
        ("abs", "abs(a)"),
        ("0<a<1", "column 4"),
        ("0x10", "column 1"),
        ("a+1e999", "column 3"),
        ("1j<a", "no order"),
        ("(" * 40 + "a" + ")" * 40, "nested"),
        ("-" * 900 + "a", "nested"),
        ("a+" * 600 + "a", "longer"),
        ("+".join(f"a*{i}" for i in range(99)), "too many steps"),
        ("a+b", "--with"),
    ],
    ids=lambda text: text[:12],
)
def test_syntax_error_is_detected_before_input_is_read(gsig, expression, expected_error):
    assert expected_error in gsig.expect_error("calc", "absent.wav", "-e", expression, code=2)


def test_unknown_variable_error_lists_axes(gsig):
    stderr = gsig.expect_error(
        "calc", "-e", "a*t", "--axes", "channel,time", stdin=encode_npy(np.ones((2, 3)))
    )
    assert "column 3" in stderr
    assert "channel, time" in stderr


def test_operands_broadcast_by_axis_name(gsig, tmp_path, device):
    x = np.random.default_rng(0).normal(size=(4, 4, 4))
    gsig("convert", "--axes", "segment,channel,time", "-o", "x.npz", stdin=encode_npy(x))
    gsig("reduce", "x.npz", "--mean", "channel", "-o", "mean.npz")
    for files, sign in [(["x.npz", "mean.npz"], 1), (["mean.npz", "x.npz"], -1)]:
        actual = parse_npy(gsig("calc", *files, "-e", "a-b", "--to", "npy", "--device", device))
        assert_close(actual, sign * (x - x.mean(1, keepdims=True)), 1e-12)


def test_operands_are_cropped_to_common_time_range(gsig, tmp_path):
    for name, start, length, rate in [
        ("a", 0, 30, 10),
        ("b", 1, 50, 10),
        ("late", 9, 5, 10),
        ("fast", 0, 30, 20),
    ]:
        gsig(
            "convert",
            "--fs",
            rate,
            "--t0",
            start,
            "-o",
            f"{name}.npz",
            stdin=encode_npy(start + np.arange(length) / rate),
        )
    process = gsig("calc", "a.npz", "b.npz", "-e", "a-b")
    assert abs(read_arrays(process)["data"]).max() < 1e-12
    assert read_axes(gsig, stdin=process.stdout)[0]["start"] == 1
    assert "20 samples that they share" in process.stderr
    assert "no time in common" in gsig.expect_error("calc", "a.npz", "late.npz", "-e", "a-b")
    assert "resample --rate 20" in gsig.expect_error("calc", "a.npz", "fast.npz", "-e", "a-b")
    np.save(tmp_path / "p.npy", np.ones((3, 4))), np.save(tmp_path / "q.npy", np.ones((4, 4)))
    assert "(3, 4) and q.npy is (4, 4)" in gsig.expect_error("calc", "p.npy", "q.npy", "-e", "a-b")


PAIRINGS = {
    "next": [(0, 1), (1, 2), (2, 3)],
    "pairs": [(0, 1), (2, 3)],
    "first": [(i, 0) for i in range(4)],
}


@pytest.fixture
def frames(tmp_path):
    """Frame i is shifted by i * i samples."""
    base = np.random.default_rng(0).normal(size=(40, 40))
    stack = np.stack([np.roll(base, i * i, 1) for i in range(4)])
    (tmp_path / "in").mkdir()
    for index, frame in enumerate(stack):
        np.save(tmp_path / "in" / f"{index}.npy", frame)
    np.save(tmp_path / "stack.npy", stack)
    return stack


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_pairing_applies_to_files_or_leading_axis(gsig, tmp_path, frames, device, pairing):
    pairs, common = PAIRINGS[pairing], ["--with", pairing, "--device", device]
    expected = np.stack([2 * frames[a] - 4 * frames[b] for a, b in pairs])
    chain = ["-e", "2*a", "then", "calc", "-e", "a-2*b", *common]
    gsig("calc", "in", *chain, "-o", "out/{}.npy")
    assert_close(
        np.stack([np.load(path) for path in sorted((tmp_path / "out").iterdir())]), expected, 0
    )
    assert_close(parse_npy(gsig("calc", "stack.npy", *chain, "--to", "npy")), expected, 0)
    for source in ["in", "stack.npy"]:
        table = read_table(gsig("xcorr", source, *common, "--peak"))
        assert table["dx"] == pytest.approx([a * a - b * b for a, b in pairs], abs=0.1)


def test_unpaired_input_fails_individually(gsig, tmp_path, frames):
    (tmp_path / "in" / "3.npy").unlink()
    process = gsig("calc", "in", "--with", "pairs", "-e", "a-b", "-o", "out/{}.npy", code=1)
    assert "in/2.npy: it has no partner" in process.stderr
    assert_close(np.load(tmp_path / "out" / "0.npy"), frames[0] - frames[1], 0)


def test_directory_operand_pairs_by_file_name(gsig, tmp_path, frames):
    (tmp_path / "clean").mkdir()
    np.save(tmp_path / "clean" / "0.npy", frames[0] + 1)
    tifffile.imwrite(tmp_path / "clean" / "2.tif", frames[2] + 3)
    process = gsig(
        "calc", "in", "--with", "clean/", "-e", "(a-b)^2", "then", "reduce", "--mean", "all", code=1
    )
    assert read_table(process)["value"] == pytest.approx([1, 9])
    assert "in/1.npy: it has no partner" in process.stderr
    assert "an input" in gsig.expect_error(
        "calc", "in", "--with", "clean", "-e", "a-b", "-o", "clean/{}.npy", code=2
    )


def test_kernel_directory_pairs_by_file_name(gsig, tmp_path):
    for directory, values in [("in", [1, 2, 3]), ("k", [2])]:
        (tmp_path / directory).mkdir()
        for gain in 1, 5:
            wavfile.write(tmp_path / directory / f"{gain}.wav", 100, gain * np.array(values, "f4"))
    gsig("conv", "in", "--with", "k/", "-o", "out/{}.npy")
    assert list(np.load(tmp_path / "out" / "5.npy")) == [50, 100, 150]
