"""Audio containers other than plain WAV, and MP3, built from their specifications."""

import shutil
import struct
import subprocess

import numpy as np
import pytest
from helpers import load_without_warnings
from scipy.io import wavfile

SAMPLES = np.random.default_rng(0).integers(-32768, 32768, (3000, 2))
PCM_LITTLE_ENDIAN, PCM_BIG_ENDIAN = SAMPLES.astype("<i2").tobytes(), SAMPLES.astype(">i2").tobytes()
FORMAT = struct.pack("<HHIIHH", 1, 2, 8000, 32000, 4, 16)
GUID = bytes.fromhex("f3acd3118cd100c04f8edb8a")
EXTENSIBLE = b"\xfe\xff" + FORMAT[2:] + struct.pack("<HHI", 22, 16, 3)
EXTENSIBLE += bytes.fromhex("0100000000001000800000aa00389b71")


def make_chunk(name, data, length=None):
    return name + struct.pack("<I", len(data) if length is None else length) + data


def make_wav(format_chunk=FORMAT, data=PCM_LITTLE_ENDIAN):
    return make_chunk(
        b"RIFF", b"WAVE" + make_chunk(b"fmt ", format_chunk) + make_chunk(b"data", data)
    )


def make_ffmpeg_wav():
    tags = make_chunk(b"LIST", b"INFO" + make_chunk(b"ISFT", b"Lavf59.27.100\0"))
    body = (
        b"WAVE"
        + make_chunk(b"fmt ", FORMAT)
        + tags
        + make_chunk(b"data", PCM_LITTLE_ENDIAN, 2**32 - 1)
    )
    return make_chunk(b"RIFF", body, 2**32 - 1)


def make_rf64(length=None):
    length = len(PCM_LITTLE_ENDIAN) if length is None else length
    sizes = struct.pack("<3QI", length and length + 72, length, length // 4, 0)
    body = (
        make_chunk(b"ds64", sizes)
        + make_chunk(b"fmt ", FORMAT)
        + make_chunk(b"data", PCM_LITTLE_ENDIAN, 2**32 - 1)
    )
    return make_chunk(b"RF64", b"WAVE" + body, 2**32 - 1)


def make_aiff():
    common = struct.pack(">4sIHIHHQ", b"COMM", 18, 2, len(SAMPLES), 16, 0x400B, 8000 << 51)
    body = (
        b"AIFF" + common + struct.pack(">4sI8x", b"SSND", len(PCM_BIG_ENDIAN) + 8) + PCM_BIG_ENDIAN
    )
    return b"FORM" + struct.pack(">I", len(body)) + body


def make_w64(length=None, trailer=b""):
    body = b"wave" + GUID + b"fmt " + GUID + struct.pack("<q", 40) + FORMAT
    body += (
        b"data"
        + GUID
        + struct.pack("<q", length or len(PCM_LITTLE_ENDIAN) + 24)
        + PCM_LITTLE_ENDIAN
        + trailer
    )
    return (
        b"riff"
        + struct.pack("<12sq", bytes.fromhex("2e91cf11a5d628db04c10000"), len(body) + 24)
        + body
    )


def make_caf(length=None):
    desc_chunk = struct.pack(">4sqd4s5I", b"desc", 32, 8000, b"lpcm", 0, 4, 1, 2, 16)
    return (
        b"caff\0\1\0\0"
        + desc_chunk
        + struct.pack(">4sq4x", b"data", length or len(PCM_BIG_ENDIAN) + 4)
        + PCM_BIG_ENDIAN
    )


def make_au(length=None):
    return (
        struct.pack(">4s5I8x", b".snd", 32, length or len(PCM_BIG_ENDIAN), 3, 8000, 2)
        + PCM_BIG_ENDIAN
    )


DECLARED_LENGTH = {
    "extensible": make_wav(EXTENSIBLE),
    "rf64": make_rf64(),
    "aiff": make_aiff(),
    "w64": make_w64(),
    "caf": make_caf(),
    "au": make_au(),
    "little-endian au": struct.pack("<4s5I", b"dns.", 24, len(PCM_LITTLE_ENDIAN), 3, 8000, 2)
    + PCM_LITTLE_ENDIAN,
}
# Headers with no valid length, as FFmpeg writes to a pipe.
UNDECLARED_LENGTH = {
    "wav": make_ffmpeg_wav(),
    "rf64": make_rf64(0),
    "w64": make_w64(2**63 - 1),
    "au": make_au(2**32 - 1),
}
WITH_TRAILER = {
    "w64": make_w64(trailer=b"junk" + GUID + struct.pack("<q", 40) + bytes(16)),
    "au": make_au() + bytes(16),
}


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (files, name)
        for files in (DECLARED_LENGTH, UNDECLARED_LENGTH, WITH_TRAILER)
        for name in files
    ],
)
def test_container_is_decoded_regardless_of_extension(gsig, tmp_path, files, name):
    np.testing.assert_array_equal(load_without_warnings(gsig, files[name]), SAMPLES.T / 32768)
    (tmp_path / "SOUND.PNG").write_bytes(files[name])
    gsig("convert", "SOUND.PNG", "-o", "out.wav")
    rate, samples = wavfile.read(tmp_path / "out.wav")
    assert (rate, samples.tolist()) == (8000, SAMPLES.tolist())


@pytest.mark.parametrize("name", DECLARED_LENGTH)
@pytest.mark.parametrize("byte_count", [22, 6000, -4, -1])
def test_container_shorter_than_declared_length_is_rejected(gsig, tmp_path, name, byte_count):
    (tmp_path / "cut").write_bytes(truncated := DECLARED_LENGTH[name][:byte_count])
    assert "cut: is truncated" in gsig.expect_error("info", "cut")
    assert "truncated" in gsig.expect_error("convert", "-o", "out.npy", stdin=truncated)


@pytest.mark.parametrize("name", UNDECLARED_LENGTH)
def test_undeclared_length_that_splits_frame_is_rejected(gsig, name):
    assert "middle of a sample" in gsig.expect_error("info", stdin=UNDECLARED_LENGTH[name][:-2])


def test_maximum_channel_count_is_read_in_order(gsig):
    samples = np.arange(3 * 1024, dtype="<i2").reshape(3, 1024)
    format_chunk = struct.pack("<HHIIHH", 1, 1024, 8000, 8000 * 2048, 2048, 16)
    np.testing.assert_array_equal(
        load_without_warnings(gsig, make_wav(format_chunk, samples.tobytes())), samples.T / 32768
    )


def test_flac_after_id3_tag_is_detected(gsig):
    flac = gsig("convert", "--to", "flac", stdin=make_wav()).stdout
    np.testing.assert_array_equal(load_without_warnings(gsig, ID3 + flac), SAMPLES.T / 32768)


def make_mp3_frame(kilobits, tag=b""):
    """Returns an MP3 frame of 1,152 silent mono samples at 48 kHz."""
    index = {32: 1, 128: 9, 320: 14}[kilobits]
    return (bytes([0xFF, 0xFB, index << 4 | 4, 0xC0]) + bytes(17) + tag).ljust(3 * kilobits, b"\0")


def make_xing_frame(frames):
    return make_mp3_frame(128, struct.pack(">4sII", b"Xing", 1, frames))


ID3 = b"ID3\3\0\0\0\0\1\2" + bytes(130)
FALLING_BITRATE, RISING_BITRATE = (
    make_mp3_frame(320) + make_mp3_frame(32) * 299,
    make_mp3_frame(32) + make_mp3_frame(320) * 299,
)
STEREO_FRAME = make_mp3_frame(128)[:3].ljust(384, b"\0")
MP3_IN_WAV = struct.pack("<HHIIHHHHIHHH", 0x55, 1, 48000, 16000, 1, 0, 12, 1, 2, 384, 1, 0)


@pytest.mark.parametrize(
    "data",
    [
        make_mp3_frame(128) * 300,
        FALLING_BITRATE,
        RISING_BITRATE,
        ID3 + ID3 + FALLING_BITRATE + b"TAG" + bytes(125),
        make_xing_frame(100) + FALLING_BITRATE,
        make_mp3_frame(128, struct.pack(">4sIII", b"Xing", 3, 301, 384 + len(FALLING_BITRATE)))
        + FALLING_BITRATE,
        make_wav(MP3_IN_WAV, FALLING_BITRATE),
    ],
    ids=["constant", "falling", "rising", "tagged", "understated", "tag counts itself", "in wav"],
)
def test_variable_bitrate_mp3_is_read_to_last_frame(gsig, data):
    np.testing.assert_array_equal(load_without_warnings(gsig, data), np.zeros(300 * 1152))


def test_mp3_of_one_frame_is_read(gsig):
    np.testing.assert_array_equal(load_without_warnings(gsig, make_mp3_frame(128)), np.zeros(1152))


def test_mp3_with_frame_count_trims_only_decoder_delay(gsig):
    assert load_without_warnings(gsig, make_xing_frame(300) + FALLING_BITRATE).shape == (
        300 * 1152 - 529,
    )


@pytest.mark.parametrize(
    ("data", "expected_error"),
    [
        (FALLING_BITRATE[:-1], "truncated"),
        (make_xing_frame(301) + FALLING_BITRATE, "300 of the 301 frames"),
        (make_xing_frame(900) + FALLING_BITRATE, "300 of the 900 frames"),
        (FALLING_BITRATE + b"noise" + FALLING_BITRATE, f"damaged at byte {len(FALLING_BITRATE)}"),
        (ID3 + make_wav()[:6000], "no MP3 frame"),
        (FALLING_BITRATE + make_mp3_frame(32)[:3], "truncated"),
        (FALLING_BITRATE + ID3 + FALLING_BITRATE, f"damaged at byte {len(FALLING_BITRATE)}"),
        (FALLING_BITRATE + STEREO_FRAME * 9, f"damaged at byte {len(FALLING_BITRATE)}"),
    ],
    ids=range(8),
)
def test_mp3_with_missing_frames_is_rejected(gsig, data, expected_error):
    assert expected_error in gsig.expect_error("info", stdin=data)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="FFmpeg is not installed")
@pytest.mark.parametrize(
    "options",
    ["wav", "wav -c:a pcm_s24le", "wav -rf64 always", "w64", "au", "flac", "mp3", "mp3 -q:a 2"],
)
def test_piped_ffmpeg_output_is_read_to_eof(gsig, options):
    def run_ffmpeg(data, format_options):
        command = ["ffmpeg", "-v", "error", "-i", "-", "-f", *format_options.split(), "-"]
        return subprocess.run(command, input=data, capture_output=True, check=True).stdout

    samples = np.vstack([SAMPLES // 4, np.zeros((10000, 2))])
    data = run_ffmpeg(make_wav(data=samples.astype("<i2").tobytes()), options)
    expected = samples.T / 32768
    if "mp3" in options:
        expected = np.frombuffer(run_ffmpeg(data, "f32le"), "<f4").reshape(-1, 2).T
    np.testing.assert_allclose(load_without_warnings(gsig, data), expected, atol=1e-5)
