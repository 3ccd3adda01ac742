"""Sample layout, channel order, scaling and rate in audio input and output."""

import io
import struct
import subprocess
import wave

import numpy as np
import pytest
from helpers import (
    assert_same,
    encode_npy,
    encode_wav,
    load_array,
    make_pcm_samples,
    require_program,
)
from scipy.io import wavfile
from test_csv_exports import make_table
from test_csv_spreadsheets import get_error


@pytest.mark.parametrize("name", ["depth (m)", "year"])
def test_audio_output_requires_rate_in_hertz(gsig, name):
    text = make_table(f"{name},v", "{i},{v}")
    assert "--fs" in get_error(gsig, text, "--to", "wav")
    process = gsig(
        "convert", "--fs", "8000Hz", "--bits", "16", "--rescale", "--to", "wav", stdin=text.encode()
    )
    with wave.open(io.BytesIO(process.stdout)) as audio:
        assert audio.getframerate() == 8000


@pytest.mark.parametrize("options", [(), ("--bits", "16")])
def test_int16_array_is_written_as_pcm_unchanged(gsig, options):
    samples = np.array([-32768, -5, 0, 1200, 32767], "<i2")
    process = gsig("convert", "--fs", "8000", "--to", "wav", *options, stdin=encode_npy(samples))
    with wave.open(io.BytesIO(process.stdout)) as audio:
        assert audio.readframes(9) == samples.tobytes()


def test_array_of_frames_is_not_written_as_channels(gsig):
    frames = encode_npy(np.zeros((200, 2)))
    arguments = ("convert", "--fs", "8000", "--to", "wav")
    assert "--axes time,channel" in gsig.expect_error(*arguments, stdin=frames)
    process = gsig(*arguments, "--axes", "time,channel", "--bits", "16", stdin=frames)
    with wave.open(io.BytesIO(process.stdout)) as audio:
        assert (audio.getnframes(), audio.getnchannels()) == (200, 2)


@pytest.mark.parametrize("dtype", ["u1", "<i4"])
def test_integer_array_output_matches_scipy(gsig, dtype):
    limits = np.iinfo(dtype)
    samples = np.array([limits.min, 5, 128, 200, limits.max], dtype)
    arguments = ("convert", "--fs", "8000", "--to", "wav")
    _, written = wavfile.read(io.BytesIO(gsig(*arguments, stdin=encode_npy(samples)).stdout))
    np.testing.assert_array_equal(written, samples, strict=True)
    _, scaled = wavfile.read(
        io.BytesIO(gsig(*arguments, "--bits", 64, stdin=encode_npy(samples)).stdout)
    )
    np.testing.assert_array_equal(scaled, samples / 128 - 1 if dtype == "u1" else samples / 2**31)


@pytest.mark.parametrize("junk_size", [None, 28, 5000])
def test_wav_with_padded_samples_is_rejected(gsig, junk_size):
    samples = (np.array([0.5, -0.25, 0.125, 0] * 30) * 2**23).astype("<i4").tobytes()
    chunks = b"WAVE"
    if junk_size:
        chunks += struct.pack("<4sI", b"JUNK", junk_size) + bytes(junk_size)
    chunks += struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, 8000, 32000, 4, 24)
    chunks += struct.pack("<4sI", b"data", len(samples)) + samples
    content = struct.pack("<4sI", b"RIFF", len(chunks)) + chunks
    assert "4 bytes" in gsig.expect_error("convert", stdin=content)


@require_program("ffmpeg")
@pytest.mark.parametrize("codec", ["libvorbis", "libopus"])
@pytest.mark.parametrize(("layout", "count"), [("3.0", 3), ("5.1", 6), ("7.1", 8)])
def test_surround_channels_use_wav_order(gsig, tmp_path, codec, layout, count):
    frequencies = 30 + 10 * np.arange(count)
    tones = "|".join(f"0.3*sin(2*PI*{pitch}*t)" for pitch in frequencies)
    source = f"aevalsrc={tones}:c={layout}:d=1:s=48000"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", source, "-c:a", codec, tmp_path / "x.ogg"],
        check=True,
    )
    assert list(np.abs(np.fft.rfft(load_array(gsig, "x.ogg"), 48000)).argmax(1)) == list(
        frequencies
    )


@require_program("flac")
@pytest.mark.parametrize(("bits", "channels"), [(24, 1), (24, 2), (16, 4), (16, 6)])
def test_flac_encoder_accepts_24_bit_and_multichannel_wav(gsig, tmp_path, bits, channels):
    wav = encode_wav(make_pcm_samples(bits, channels, 9000), bits)
    gsig("convert", "-o", "x.wav", stdin=wav)
    subprocess.run(["flac", "--silent", "--warnings-as-errors", tmp_path / "x.wav"], check=True)
    assert_same(load_array(gsig, "x.flac"), load_array(gsig, wav))
