"""Signals that are streamed instead of materialized."""

import io
import select
import shutil
import struct
import subprocess

import numpy as np
import pytest
from helpers import encode_pcm, encode_wav, load_array, make_pcm_samples
from scipy.io import wavfile

pytestmark = pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
needs_sox = pytest.mark.skipif(not shutil.which("sox"), reason="sox is not installed")

FRAME_COUNT = 300_001  # several blocks
SOX_PLACEHOLDER = 0x7FFFF000
RAW = ["--from", "raw", "--fs", 8000, "--dtype"]


def set_unknown_length(wav, length=SOX_PLACEHOLDER):
    """Returns `wav` with placeholder lengths, as written to a non-seekable stream."""
    offset = wav.index(b"data") + 4
    riff_length = struct.pack("<I", min(length + offset - 4, 0xFFFFFFFF))
    return wav[:4] + riff_length + wav[8:offset] + struct.pack("<I", length) + wav[offset + 4 :]


def run_sox(*args, stdin):
    command = ["sox", "-D", *map(str, args)]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout


def start_gsig(gsig, *args):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([gsig.path, *map(str, args)], cwd=gsig.directory, **pipes)


@pytest.mark.parametrize("output_format", ["wav", "flac", "csv", "npy", "npz", "raw"])
@pytest.mark.parametrize("channels", [1, 2])
def test_streamed_and_materialized_output_are_identical(gsig, tmp_path, output_format, channels):
    wav = encode_wav(make_pcm_samples(16, channels, 140_001))
    gsig("convert", "--missing", "zero", "-o", f"held.{output_format}", stdin=wav)
    gsig("convert", "-o", f"streamed.{output_format}", stdin=wav)
    assert (tmp_path / f"streamed.{output_format}").read_bytes() == (
        tmp_path / f"held.{output_format}"
    ).read_bytes()


@pytest.mark.parametrize("bits", [8, 16, 24, 32])
def test_unknown_length_passes_through_pipes_and_is_corrected_in_file(gsig, tmp_path, bits):
    samples = make_pcm_samples(bits, 3, FRAME_COUNT)
    wav = set_unknown_length(encode_wav(samples, bits))
    assert gsig("convert", "--to", "wav", stdin=wav).stdout.endswith(wav[36:])
    gsig("convert", "-o", "out.wav", stdin=wav)
    written = (tmp_path / "out.wav").read_bytes()
    pcm = encode_pcm(samples, bits)
    assert struct.unpack("<I", written[4:8]) == (len(written) - 8,)
    assert written.endswith(b"data" + struct.pack("<I", len(pcm)) + pcm + bytes(len(pcm) % 2))
    assert wavfile.read(tmp_path / "out.wav")[1].shape == samples.shape


def test_long_header_and_trailer_of_piped_wav_are_not_samples(gsig):
    samples = make_pcm_samples(16, 2)
    wav, junk = encode_wav(samples), b"JUNK" + struct.pack("<I", 100_000) + b"\1" * 100_000
    body = wav[8:36] + junk + wav[36:] + junk
    padded = b"RIFF" + struct.pack("<I", len(body)) + body
    np.testing.assert_array_equal(load_array(gsig, padded), samples.T / 32768)


def test_aiff_with_zero_lengths_is_read_to_eof(gsig):
    samples = make_pcm_samples(16, 2)
    common = struct.pack(">4sIHIHHQ", b"COMM", 18, 2, 0, 16, 16383 + 12, 8000 << 51)
    header = b"FORM" + bytes(4) + b"AIFF" + common + b"SSND" + bytes(12)
    aiff = header + samples.astype(">i2").tobytes()
    np.testing.assert_array_equal(load_array(gsig, aiff), samples.T / 32768)


@needs_sox
@pytest.mark.parametrize(
    "kind", ["wav", "wav -b 24", "wav -e float", "wav -e u-law", "wav -B", "aiff", "aifc", "flac"]
)
def test_piped_sox_output_matches_sox_decode(gsig, kind):
    raw = encode_pcm(make_pcm_samples(16, 2, FRAME_COUNT), 16)
    piped = run_sox("-t", "s16", "-r", 8000, "-c", 2, "-", "-t", *kind.split(), "-", stdin=raw)
    if "u-law" in kind:
        raw = run_sox("-t", "wav", "-", "-t", "s16", "-", stdin=piped)
    expected = np.frombuffer(raw, "<i2").reshape(-1, 2).T / 32768
    np.testing.assert_array_equal(load_array(gsig, piped), expected)


@needs_sox
@pytest.mark.parametrize("output_format", ["wav", "flac"])
@pytest.mark.parametrize("edit_header", [bytes, set_unknown_length])
def test_sox_reads_piped_output_to_eof(gsig, output_format, edit_header):
    samples = make_pcm_samples(16, 2, FRAME_COUNT)
    piped = gsig("convert", "--to", output_format, stdin=edit_header(encode_wav(samples))).stdout
    assert run_sox("-t", output_format, "-", "-t", "s16", "-", stdin=piped) == encode_pcm(
        samples, 16
    )


@pytest.mark.parametrize("output_format", ["wav", "flac", "csv", "raw"])
def test_output_begins_before_input_ends(gsig, output_format):
    with start_gsig(gsig, "convert", "--to", output_format) as process:
        process.stdin.write(set_unknown_length(encode_wav(make_pcm_samples(16, 1, 200_000))))
        process.stdin.flush()
        ready = select.select([process.stdout], [], [], 60)[0]
        process.communicate()
    assert ready
    assert process.returncode == 0


@pytest.mark.parametrize("edit_header", [bytes, set_unknown_length])
def test_truncated_pipe_leaves_no_output(gsig, tmp_path, edit_header):
    truncated = edit_header(encode_wav(make_pcm_samples(16, 2, FRAME_COUNT)))[:-2]
    assert "standard input: is truncated" in gsig.expect_error(
        "convert", "-o", "out.wav", stdin=truncated
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("edit_header", [bytes, set_unknown_length])
def test_channel_and_time_selection_applies_to_stream(gsig, edit_header):
    samples = make_pcm_samples(16, 3, FRAME_COUNT)
    wav = edit_header(encode_wav(samples))
    part = load_array(gsig, wav, "--channel", "3,1", "--start", 10, "--duration", 20)
    np.testing.assert_array_equal(part, samples[80_000:240_000, [2, 0]].T / 32768)
    assert "lasts 37.500125 s" in gsig.expect_error("convert", "--start", 38, stdin=wav)
    assert "only 0.500125 s" in gsig("convert", "--start", 37, "--duration", 1, stdin=wav).stderr


def test_nan_error_reports_index_in_stream(gsig):
    samples = np.zeros((FRAME_COUNT, 3), np.float32)
    samples[200_000, 2] = np.nan
    wavfile.write(file := io.BytesIO(), 8000, samples)
    options = ["--channel", "2,3", "--start", 1, "-o", "out.wav"]
    message = gsig.expect_error("convert", *options, stdin=set_unknown_length(file.getvalue()))
    assert "standard input: channel 3, sample 200000 is NaN" in message


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_piped_raw_preserves_its_type(gsig, dtype):
    samples = make_pcm_samples(16, 1, FRAME_COUNT)[:, 0].astype(dtype)
    raw = samples.tobytes()
    np.testing.assert_array_equal(load_array(gsig, raw, *RAW, dtype), samples, strict=True)
    assert "whole number" in gsig.expect_error("convert", *RAW, dtype, stdin=raw[:-1])


def test_precision_of_stream_is_changed(gsig):
    samples = make_pcm_samples(16, 2, FRAME_COUNT)
    data = load_array(gsig, set_unknown_length(encode_wav(samples)), "--precision", "double")
    np.testing.assert_array_equal(data, samples.T / 32768, strict=True)


def test_stream_is_rounded_and_its_clipping_counted(gsig):
    samples = np.random.default_rng(0).normal(0, 0.5, FRAME_COUNT).astype(np.float32)
    samples[:4] = 3e38, -3e38, -400, 0.5 / 32768
    process = gsig("convert", *RAW, "float32", "--bits", 16, "--to", "wav", stdin=samples.tobytes())
    rounded = np.rint(samples.astype(float) * 32768)
    clipped = rounded.clip(-32768, 32767)
    assert process.stdout[44:] == clipped.astype("<i2").tobytes()
    assert f"{(clipped != rounded).sum()} of {FRAME_COUNT} samples clipped" in process.stderr


@pytest.mark.resources
def test_stream_larger_than_max_memory_is_converted(gsig):
    wav = set_unknown_length(encode_wav(make_pcm_samples(16, 2, 5_000_000)))
    assert gsig("convert", "--max-memory", "2M", "--to", "wav", stdin=wav).stdout == wav


@pytest.mark.resources
@pytest.mark.parametrize("length", [SOX_PLACEHOLDER, 0xFFFFFFFF], ids=["sox", "ffmpeg"])
def test_samples_beyond_placeholder_length_are_read(gsig, tmp_path, length):
    tail = make_pcm_samples(16, 2, 8000)
    seconds = length // 32000 + 1
    with open(tmp_path / "long.wav", "wb") as file:
        file.write(set_unknown_length(encode_wav(tail), length)[:44])
        file.seek(44 + seconds * 32000)
        file.write(encode_pcm(tail, 16))
    np.testing.assert_array_equal(load_array(gsig, "long.wav", "--start", seconds), tail.T / 32768)


@pytest.mark.parametrize("source", ["wav", "raw", "npy"])
def test_integers_of_every_streamed_source_are_convolved(gsig, tmp_path, source):
    samples = make_pcm_samples(
        16, 1, 2_200_000 if source == "npy" else FRAME_COUNT
    )  # npy: above 16 MiB
    taps = np.array([0.5, -1, 0.25])
    np.save(tmp_path / "taps.npy", taps)
    np.save(file := io.BytesIO(), samples[:, 0])
    options, stdin, scale = {
        "wav": ([], set_unknown_length(encode_wav(samples)), 32768),
        "raw": ([*RAW, "int16"], encode_pcm(samples, 16), 1),
        "npy": ([], file.getvalue(), 1),
    }[source]
    process = gsig("conv", "-k", "taps.npy", *options, "--to", "npy", stdin=stdin)
    expected = np.convolve(samples[:, 0], taps, "same")
    np.testing.assert_allclose(np.load(io.BytesIO(process.stdout)) * scale, expected, atol=0.05)
