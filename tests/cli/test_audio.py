"""Reading and writing audio files."""

import io
import json
import struct

import numpy as np
import pytest
from helpers import encode_pcm, encode_wav, load_array, make_pcm_samples
from scipy.io import wavfile

pytestmark = pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")


@pytest.mark.parametrize("bits", [8, 16, 24, 32])
def test_pcm_is_normalized_and_channels_first(gsig, bits):
    samples = make_pcm_samples(bits, 3)
    data = load_array(gsig, encode_wav(samples, bits))
    assert data.dtype == (np.float64 if bits == 32 else np.float32)
    np.testing.assert_array_equal(data, samples.T / 2 ** (bits - 1))


def test_mono_has_no_channel_axis(gsig):
    assert load_array(gsig, encode_wav(make_pcm_samples(16, 1))).shape == (9001,)


@pytest.mark.parametrize("bits", [8, 16, 24, 32])
@pytest.mark.parametrize("channels", [1, 5])
def test_pcm_round_trips_through_npz_and_pipes(gsig, bits, channels):
    samples = make_pcm_samples(bits, channels, frames=9000)
    archive = gsig("convert", stdin=encode_wav(samples, bits, rate=44100)).stdout
    process = gsig("convert", "--to", "wav", stdin=archive)
    rate, written = wavfile.read(io.BytesIO(process.stdout))
    assert (rate, written.size) == (44100, 9000 * channels)
    pcm = encode_pcm(samples, bits)
    assert process.stdout.endswith(b"data" + len(pcm).to_bytes(4, "little") + pcm)
    assert process.stderr == ""


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_wav_round_trips_without_timestamp(gsig, tmp_path, dtype):
    samples = np.random.default_rng(0).uniform(-1, 1, (500, 2)).astype(dtype)
    wavfile.write(tmp_path / "in.wav", 8000, samples)
    gsig("convert", "in.wav", "-o", "out.wav")
    np.testing.assert_array_equal(wavfile.read(tmp_path / "out.wav")[1], samples, strict=True)
    assert b"PEAK" not in (tmp_path / "out.wav").read_bytes()


@pytest.mark.parametrize("bits", [8, 16, 24])
def test_flac_round_trips_exactly(gsig, bits):
    samples = make_pcm_samples(bits, 2)
    flac = gsig("convert", "--to", "flac", stdin=encode_wav(samples, bits)).stdout
    assert flac.startswith(b"fLaC")
    np.testing.assert_array_equal(load_array(gsig, flac), samples.T / 2 ** (bits - 1))


def test_flac_without_length_is_read_to_eof(gsig):
    samples = make_pcm_samples(16, 2)
    flac = bytearray(gsig("convert", "--to", "flac", stdin=encode_wav(samples)).stdout)
    assert flac[22:26] == struct.pack(">I", len(samples))
    flac[22:26] = bytes(4)
    np.testing.assert_array_equal(load_array(gsig, bytes(flac)), samples.T / 32768)


@pytest.mark.parametrize("length", [0x7FFFF000, 0xFFFFFFFF], ids=["sox", "ffmpeg"])
def test_piped_wav_of_unknown_length_is_read_to_eof(gsig, length):
    samples = make_pcm_samples(16, 2)
    wav = bytearray(encode_wav(samples))
    wav[4:8] = struct.pack("<I", min(length + 36, 0xFFFFFFFF))
    wav[40:44] = struct.pack("<I", length)
    np.testing.assert_array_equal(load_array(gsig, bytes(wav)), samples.T / 32768)


@pytest.mark.parametrize("byte_count", [6, 30, 44, 20000, -1])
def test_truncated_wav_is_rejected(gsig, tmp_path, byte_count):
    (tmp_path / "cut.wav").write_bytes(encode_wav(make_pcm_samples(16, 2))[:byte_count])
    assert "cut.wav: is truncated" in gsig.expect_error("convert", "cut.wav", "-o", "out.npy")


def test_truncated_flac_is_rejected(gsig):
    flac = gsig("convert", "--to", "flac", stdin=encode_wav(make_pcm_samples(16, 2))).stdout
    assert "truncated" in gsig.expect_error("info", stdin=flac[: len(flac) // 2])


def test_truncated_ogg_is_rejected(gsig, data_directory):
    ogg = (data_directory / "recordings/robin.ogg").read_bytes()
    assert "truncated" in gsig.expect_error("info", stdin=ogg[: ogg.rindex(b"OggS")])


def test_wav_without_samples_is_rejected(gsig):
    assert "no samples" in gsig.expect_error("info", stdin=encode_wav(np.zeros((0, 1), int)))


def test_samples_are_rounded_and_clipping_is_counted(gsig, tmp_path):
    np.save(tmp_path / "in.npy", [0.4 / 32768, 0.6 / 32768, -1, 1.5, -2])
    process = gsig("convert", "in.npy", "--fs", 8000, "--bits", 16, "-o", "out.wav")
    assert wavfile.read(tmp_path / "out.wav")[1].tolist() == [0, 1, -32768, 32767, -32768]
    assert "2 of 5 samples clipped" in process.stderr


def test_rescale_normalizes_peak_to_full_scale(gsig, tmp_path):
    np.save(tmp_path / "in.npy", [0, 1, -4, 4])
    process = gsig("convert", "in.npy", "--fs", 8000, "--bits", 16, "--rescale", "-o", "out.wav")
    assert wavfile.read(tmp_path / "out.wav")[1].tolist() == [0, 8192, -32767, 32767]
    assert process.stderr == ""


def test_source_without_bit_depth_is_written_as_float32(gsig, tmp_path):
    np.save(tmp_path / "in.npy", [0.1, -0.7])
    gsig("convert", "in.npy", "--fs", 8000, "-o", "out.wav")
    written = wavfile.read(tmp_path / "out.wav")[1]
    np.testing.assert_array_equal(written, np.float32([0.1, -0.7]), strict=True)


@pytest.mark.parametrize(
    ("data", "options", "expected_error"),
    [
        (np.zeros(8), [], "needs a sample rate"),
        (np.zeros(8), ["--fs", 0.5], "whole sample rate"),
        (np.zeros(8, complex), ["--fs", 8000], "complex"),
        (np.zeros((2, 2, 8)), ["--fs", 8000], "(2, 2, 8)"),
    ],
)
def test_wav_output_rejects_unsupported_data(gsig, tmp_path, data, options, expected_error):
    np.save(tmp_path / "in.npy", data)
    assert expected_error in gsig.expect_error("convert", "in.npy", *options, "-o", "out.wav")
    assert not (tmp_path / "out.wav").exists()


def test_audio_output_rejects_coefficients(gsig):
    wav = encode_wav(make_pcm_samples(16, 1))
    assert "coefficients" in gsig.expect_error(
        "cwt", "--values", "power", "-o", "out.wav", stdin=wav
    )


@pytest.mark.parametrize(("name", "samples"), [("robin", 59505), ("speech", 306717)])
def test_ogg_recordings_have_expected_length_and_rate(gsig, data_directory, name, samples):
    info = json.loads(gsig("info", data_directory / f"recordings/{name}.ogg", "--json").stdout)
    assert (info["format"], info["rate"], info["arrays"][0]["shape"]) == ("ogg", 22050, [samples])


@pytest.mark.parametrize(
    "name",
    [
        "44100Hz-2ch-32bit-float-be",
        "44100Hz-le-1ch-4bytes-rf64",
        "44100Hz-le-1ch-4bytes",
        "48000Hz-2ch-64bit-float-le-wavex",
        "8000Hz-le-2ch-1byteu",
        "8000Hz-le-3ch-5S-24bit",
        "8000Hz-le-4ch-9S-12bit",
    ],
)
def test_unusual_wav_headers_match_scipy(gsig, data_directory, name):
    stored = wavfile.read(data_directory / f"wav/{name}.wav")[1].T
    full_scale = 1 if stored.dtype.kind == "f" else 2.0 ** (8 * stored.itemsize - 1)
    expected = stored / full_scale - (stored.dtype.kind == "u")
    np.testing.assert_array_equal(load_array(gsig, data_directory / f"wav/{name}.wav"), expected)


def test_early_eof_accepted_by_libsndfile_is_rejected(gsig, data_directory):
    assert "truncated" in gsig.expect_error(
        "info", data_directory / "wav/44100Hz-le-1ch-4bytes-early-eof.wav"
    )
