"""Audio files with trailing bytes beyond the data length declared in the header."""

import struct

import numpy as np
import pytest
import soundfile
from helpers import assert_same, encode_wav, load_array, load_without_warnings, make_pcm_samples

HEADER_BYTES = 44


def declare_length(wav, data_bytes, updates_riff=True):
    content = bytearray(wav)
    content[40:HEADER_BYTES] = data_bytes.to_bytes(4, "little")
    if updates_riff:
        content[4:8] = (data_bytes + HEADER_BYTES - 8).to_bytes(4, "little")
    return bytes(content)


@pytest.mark.parametrize(("bits", "channels"), [(8, 1), (16, 1), (24, 2)])
@pytest.mark.parametrize("updates_riff", [True, False])
def test_samples_after_stale_length_are_read(gsig, tmp_path, bits, channels, updates_riff):
    samples = make_pcm_samples(bits, channels, 8000)
    stale = declare_length(encode_wav(samples, bits), 2000 * channels * bits // 8, updates_riff)
    (tmp_path / "in.wav").write_bytes(stale)
    np.testing.assert_array_equal(load_array(gsig, "in.wav"), samples.T.squeeze() / 2 ** (bits - 1))


def test_stale_length_in_pipe_is_rejected(gsig):
    stale = declare_length(encode_wav(make_pcm_samples(16, 1, 200_000)), 100_000)
    assert "pass it as a file" in gsig.expect_error("convert", "-o", "out.npy", stdin=stale)


@pytest.mark.parametrize(
    "trailer", [b"cue \4\0\0\0\0\0\0\0", b"TAG" + b"x" * 125, b"ID3\3" + bytes(900), bytes(100)]
)
def test_tags_and_padding_are_not_samples(gsig, tmp_path, trailer):
    samples = make_pcm_samples(16, 1)
    content = encode_wav(samples) + trailer
    (tmp_path / "in.wav").write_bytes(content)
    np.testing.assert_array_equal(load_array(gsig, "in.wav"), samples[:, 0] / 32768)
    np.testing.assert_array_equal(load_without_warnings(gsig, content), samples[:, 0] / 32768)


def test_concatenated_wav_files_are_rejected(gsig, tmp_path):
    (tmp_path / "in.wav").write_bytes(2 * encode_wav(make_pcm_samples(16, 1)))
    assert "several audio files" in gsig.expect_error("info", "in.wav")


@pytest.mark.parametrize("container", ["AIFF", "AU", "CAF", "RF64", "W64"])
def test_samples_after_stale_length_are_read_in_other_containers(gsig, tmp_path, container):
    samples = make_pcm_samples(16, 1, 8000).astype("i2")
    soundfile.write(tmp_path / "in.bin", samples[:2000], 8000, "PCM_16", format=container)
    dtype = "<i2" if container in ("RF64", "W64") else ">i2"
    with open(tmp_path / "in.bin", "ab") as file:
        file.write(samples[2000:].astype(dtype).tobytes())
    np.testing.assert_array_equal(load_array(gsig, "in.bin"), samples[:, 0] / 32768)


@pytest.mark.parametrize("frame_count", [100, 200_000])
def test_concatenated_flac_files_are_rejected(gsig, tmp_path, frame_count):
    soundfile.write(tmp_path / "one.flac", make_pcm_samples(16, 1, frame_count).astype("i2"), 8000)
    (tmp_path / "two.flac").write_bytes(2 * (tmp_path / "one.flac").read_bytes())
    assert len(load_array(gsig, "one.flac")) == frame_count
    assert "several audio files" in gsig.expect_error("convert", "two.flac", "-o", "out.npy")


@pytest.mark.parametrize("riff_size", [0, 36])
def test_wav_with_unfinalized_sizes_is_read_to_eof(gsig, tmp_path, riff_size):
    samples = make_pcm_samples(16, 2)
    wav = encode_wav(samples)
    unfinalized = wav[:4] + struct.pack("<I", riff_size) + wav[8:40] + bytes(4) + wav[44:-2]
    (tmp_path / "x.wav").write_bytes(unfinalized)
    assert "recorder" in gsig("info", "x.wav").stderr
    for source in "x.wav", unfinalized:
        assert_same(load_array(gsig, source), (samples[:-1].T / 32768).astype("f4"))
    assert "empty" in gsig.expect_error("convert", stdin=unfinalized[:44])
