"""Image input and output, against Pillow and a PNG decoder written from the specification."""

import io
import json
import struct
import zlib

import numpy as np
import pytest
from helpers import assert_same, encode_image, encode_npy, load_array
from PIL import Image

NAMES = {
    "L": ["gray"],
    "LA": ["gray", "alpha"],
    "RGB": ["red", "green", "blue"],
    "RGBA": ["red", "green", "blue", "alpha"],
}
# (x offset, y offset, x step, y step) of each pass.
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2)]
ADAM7 += [(0, 1, 1, 2)]


def make_noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def move_channels_first(pixels):
    pixels = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    return pixels[0] if len(pixels) == 1 else pixels


def make_image(mode, size=(37, 23)):
    return Image.frombytes(mode, size, make_noise(size[0] * size[1] * 4).tobytes())


def decode_with_pillow(data, mode=None):
    image = Image.open(io.BytesIO(data))
    return move_channels_first(np.asarray(image.convert(mode) if mode else image))


def write_png(gsig, data, *options):
    return gsig("convert", "--to", "png", *options, stdin=data)


def unfilter_rows(stream, height, row_bytes, step):
    rows = [[0] * (step + row_bytes)]
    for _ in range(height):
        kind, row = stream.read(1)[0], [0] * step + list(stream.read(row_bytes))
        for i in range(step, len(row)):
            a, b, c = row[i - step], rows[-1][i], rows[-1][i - step]
            paeth = min((abs(a + b - c - v), order, v) for order, v in enumerate((a, b, c)))[2]
            row[i] = (row[i] + (0, a, b, (a + b) // 2, paeth)[kind]) % 256
        rows.append(row)
    return np.array(rows, np.uint8)[1:, step:]


def decode_png(data):
    """Pillow drops the low byte of 16-bit colour."""
    chunks, offset = {}, 8
    while offset < len(data):
        size, name = struct.unpack_from(">I4s", data, offset)
        chunks[name] = chunks.get(name, b"") + data[offset + 8 : offset + 8 + size]
        offset += 12 + size
    width, height, depth, kind, _, _, interlaced = struct.unpack(">IIBBBBB", chunks[b"IHDR"])
    count = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[kind]
    stream = io.BytesIO(zlib.decompress(chunks[b"IDAT"]))
    pixels = np.zeros((height, width, count), int)
    for left, top, x_step, y_step in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        part = pixels[top::y_step, left::x_step]
        if part.size:
            row_bits = part[0].size * depth
            rows = unfilter_rows(stream, len(part), -(-row_bits // 8), max(1, count * depth // 8))
            bits = np.unpackbits(rows, axis=1)[:, :row_bits].reshape(*part.shape, depth)
            part[:] = bits @ (1 << np.arange(depth)[::-1])
    key = chunks.get(b"tRNS")
    if kind == 3:
        palette = np.frombuffer(chunks[b"PLTE"], np.uint8).reshape(-1, 3)
        if key:
            palette = np.c_[palette, list(key.ljust(len(palette), b"\xff"))]
        return move_channels_first(palette[pixels[..., 0]]).astype(np.uint8)
    max_value = 2**depth - 1
    if key:
        pixels = np.dstack([pixels, max_value * (pixels != np.frombuffer(key, ">u2")).any(axis=2)])
    return move_channels_first(pixels * max(1, 255 // max_value)).astype(f"u{max(1, depth // 8)}")


def test_every_valid_pngsuite_file_round_trips(gsig, data_directory):
    paths = sorted((data_directory / "pngsuite").glob("[!x]*.png"))
    assert len(paths) > 150
    for path in paths:
        expected = decode_png(path.read_bytes())
        assert_same(load_array(gsig, path.read_bytes()), expected, path.name)
        assert_same(decode_png(write_png(gsig, path.read_bytes()).stdout), expected, path.name)


def test_every_corrupt_pngsuite_file_is_rejected(gsig, data_directory):
    paths = sorted((data_directory / "pngsuite").glob("x*.png"))
    assert len(paths) == 14
    for path in paths:
        assert path.name in gsig.expect_error("info", path)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", mode) for mode in NAMES]
    + [("BMP", "L"), ("BMP", "RGB"), ("BMP", "RGBA"), ("PPM", "L"), ("PPM", "RGB")],
)
def test_lossless_image_reads_exactly_with_its_channel_names(gsig, kind, mode):
    data = encode_image(make_image(mode), kind)
    assert_same(load_array(gsig, data), move_channels_first(np.asarray(make_image(mode))))
    info = json.loads(gsig("info", "--json", stdin=data).stdout)
    assert (info["bits"], info["channel_names"]) == (8, NAMES[mode])


@pytest.mark.parametrize(("mode", "expanded_mode"), [("1", "L"), ("P", "RGB")])
def test_bmp_palette_expands(gsig, mode, expanded_mode):
    data = encode_image(make_image("RGB").convert(mode), "BMP")
    assert_same(load_array(gsig, data), decode_with_pillow(data, expanded_mode))


def test_particle_image_is_one_channel(gsig, data_directory):
    data = (data_directory / "images" / "flow_a.bmp").read_bytes()
    assert load_array(gsig, data).shape == (369, 511)
    assert_same(load_array(gsig, data), decode_with_pillow(data, "L"))


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_jpeg_is_within_rounding_of_libjpeg(gsig, mode, options):
    image = make_image("RGB", (9, 7)).resize((131, 77), Image.Resampling.BICUBIC).convert(mode)
    data = encode_image(image, "JPEG", subsampling=0, **options)
    expected = decode_with_pillow(data, "L" if mode == "L" else "RGB")
    np.testing.assert_allclose(load_array(gsig, data), expected.astype(int), atol=1)


@pytest.mark.parametrize("subsampling", ["4:2:2", "4:2:0"])
@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("size", [(131, 77), (128, 64)])
def test_subsampled_jpeg_is_within_rounding_of_libjpeg(gsig, subsampling, progressive, size):
    image = make_image("RGB", (9, 7)).resize(size, Image.Resampling.BICUBIC)
    data = encode_image(image, "JPEG", subsampling=subsampling, progressive=progressive)
    np.testing.assert_allclose(load_array(gsig, data), decode_with_pillow(data).astype(int), atol=1)


@pytest.mark.parametrize("progressive", [False, True])
def test_truncated_jpeg_with_end_marker_is_rejected(gsig, progressive):
    data = encode_image(make_image("RGB"), "JPEG", progressive=progressive)
    assert "too short for the 37x23" in gsig.expect_error("info", stdin=data[:-20] + data[-2:])


def test_extra_bytes_between_jpeg_segments_are_skipped(gsig):
    data = encode_image(make_image("L"), "JPEG")
    assert_same(
        load_array(gsig, data.replace(b"\xff\xda", b"abc\xff\xda")), decode_with_pillow(data)
    )


@pytest.mark.parametrize("frame", [b"\xc1\0\x0b\x0c", b"\xc3\0\x0b\x08", b"\xc9\0\x0b\x08"])
def test_error_names_unsupported_jpeg_variant(gsig, frame):
    data = encode_image(make_image("L"), "JPEG").replace(b"\xc0\0\x0b\x08", frame)
    # libjpeg-turbo 3 supports lossless JPEG, so it rejects this file's scan header instead.
    expected_errors = ["12-bit, lossless or arithmetic", "Invalid progressive/lossless parameters"]
    message = gsig.expect_error("info", stdin=data)
    assert any(expected_error in message for expected_error in expected_errors)


@pytest.mark.parametrize(("magic", "count"), [(b"P5", 1), (b"P6", 3)])
@pytest.mark.parametrize("maxval", [4095, 65535])
def test_16_bit_pnm_is_big_endian_and_unscaled(gsig, magic, count, maxval):
    pixels = make_noise(5, 7, count, dtype=np.uint16) & maxval
    data = b"%s\n# a comment\n7 5\n%d\n" % (magic, maxval) + pixels.astype(">u2").tobytes()
    assert_same(load_array(gsig, data), move_channels_first(pixels))


def test_low_depth_pnm_expands_to_8_bits(gsig):
    assert load_array(gsig, b"P5 3 1 15\n\x00\x01\x0f").tolist() == [[0, 17, 255]]


@pytest.mark.parametrize(
    ("data", "expected_error"),
    [
        (b"P5 2 1 15\n\x00\x10", "above its maximum"),
        (b"P5 2 1 0\n\x00\x00", "header"),
        (b"P5 0 1 255\n\x00", "no pixels"),
        (b"P5\r\n2 1\r\n255\r\nab", "CR LF"),
        (b"P2\n2 1\n255\n1 2\n", "text PNM"),
    ],
)
def test_bad_pnm_is_rejected_with_its_cause(gsig, data, expected_error):
    assert expected_error in gsig.expect_error("info", stdin=data)


@pytest.mark.parametrize("name", ["BMI", "P5", "xPNG"])
def test_csv_with_image_magic_prefix_is_detected_as_csv(gsig, name):
    assert load_array(gsig, f"{name},other\n5,2\n3,9\n1,1\n".encode()).tolist() == [
        [5, 3, 1],
        [2, 9, 1],
    ]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "PPM"])
@pytest.mark.parametrize("byte_count", [20, 700, -1])
def test_truncated_image_is_rejected(gsig, tmp_path, kind, byte_count):
    (tmp_path / "cut").write_bytes(encode_image(make_image("RGB"), kind)[:byte_count])
    assert "cut: is truncated" in gsig.expect_error("info", "cut")


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "PPM"])
def test_declared_size_beyond_file_size_is_rejected(gsig, kind):
    data = bytearray(encode_image(make_image("RGB"), kind))
    if kind == "PNG":
        struct.pack_into(">II", data, 16, 2**31 - 1, 2**31 - 1)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif kind == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 20000, 20000)
    elif kind == "BMP":
        struct.pack_into("<ii", data, 18, 2**31 - 1, -(2**31))
    else:
        data = data.replace(b"37 23", b"2000000000 2000000000")
    assert "too short for" in gsig.expect_error("info", stdin=bytes(data))


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_image_larger_than_memory_is_rejected(gsig, kind):
    data = encode_image(Image.new("L", (2000, 2000)), kind)
    assert "not enough memory" in gsig.expect_error("convert", "--max-memory", "1M", stdin=data)


@pytest.mark.parametrize("mode", NAMES)
def test_gray_equals_pillow_luma(gsig, mode):
    data = encode_image(make_image(mode), "PNG")
    gray, expected = load_array(gsig, data, "--gray"), decode_with_pillow(data, "L")
    assert gray.dtype == np.uint8
    np.testing.assert_allclose(gray, expected.astype(int), atol=1)
    assert np.mean(gray != expected) < 0.01


def test_channels_are_selected_by_name_or_number(gsig):
    color, gray = encode_image(make_image("RGBA"), "PNG"), encode_image(make_image("L"), "PNG")
    assert_same(
        load_array(gsig, color, "--channel", "blue,2,red"), decode_with_pillow(color)[2::-1]
    )
    assert_same(
        decode_with_pillow(write_png(gsig, color, "--channel", "alpha").stdout),
        decode_with_pillow(color)[3],
    )
    assert_same(load_array(gsig, gray, "--channel", 1), decode_with_pillow(gray))
    assert "it has 1" in gsig.expect_error("convert", "--channel", 2, stdin=gray)
    assert "transparency" in gsig.expect_error(
        "convert", "--channel", "1,2", "--to", "png", stdin=color
    )


@pytest.mark.parametrize(
    ("options", "code", "expected_error"),
    [
        ("--start 1", 1, "this is an image"),
        ("--duration 1", 1, "this is an image"),
        ("--gray --channel 1", 2, "one of them"),
        ("--fs 8000 --to wav", 1, "cannot hold an image"),
        ("--bits 24 --to png", 2, "8 or 16"),
        ("--size 9x9 --to png", 2, "--size"),
        ("--cmap jet --db --to png", 2, "--db"),
        ("--plain --to png", 2, "--plain"),
    ],
)
def test_option_invalid_for_image_is_rejected(gsig, options, code, expected_error):
    data = encode_image(make_image("RGB"), "PNG")
    assert expected_error in gsig.expect_error("convert", *options.split(), stdin=data, code=code)


def test_gray_is_rejected_for_signal(gsig):
    assert "this is a signal" in gsig.expect_error(
        "convert", "--gray", stdin=b"a,b\n5,2\n3,9\n1,1\n"
    )


@pytest.mark.parametrize("options", [(), ("--fs", 10)])
def test_image_round_trips_as_csv_matrix(gsig, options):
    data = encode_image(make_image("L"), "PNG")
    text = gsig("convert", "--to", "csv", *options, stdin=data).stdout
    assert_same(np.loadtxt(io.BytesIO(text), np.uint8, delimiter=","), decode_with_pillow(data))
    assert_same(
        decode_with_pillow(write_png(gsig, text, "--dims", 2).stdout), decode_with_pillow(data)
    )


@pytest.mark.parametrize("shape", [(1, 1), (3, 301, 401), (4, 70000, 1), (4, 3, 70000)])
def test_multistrip_png_is_exact_for_any_thread_count(gsig, shape):
    pixels = make_noise(*shape)
    one_thread, three_threads = (
        write_png(gsig, encode_npy(pixels), "-j", threads).stdout for threads in (1, 3)
    )
    assert one_thread == three_threads
    assert_same(decode_with_pillow(one_thread), pixels)
    assert_same(load_array(gsig, one_thread), pixels)


def test_bits_conversion_preserves_full_scale(gsig):
    pixels8, pixels16 = make_noise(3, 9, 11), make_noise(3, 9, 11, dtype=np.uint16)
    widened = decode_png(write_png(gsig, encode_npy(pixels8), "--bits", 16).stdout)
    assert_same(widened, pixels8.astype(np.uint16) * 257)
    narrowed = decode_png(write_png(gsig, encode_npy(pixels16), "--bits", 8).stdout)
    assert_same(narrowed, np.rint(pixels16 / 257).astype(np.uint8))


def test_values_are_rounded_and_clipped_with_count(gsig):
    data = encode_npy(np.array([[-1e300, -0.4, 1.6, 255.4, 300]]))
    process = write_png(gsig, data, "--bits", 8)
    assert decode_with_pillow(process.stdout).tolist() == [[0, 0, 2, 255, 255]]
    assert "2 of 5 samples clipped" in process.stderr
    assert decode_with_pillow(write_png(gsig, data, "--bits", 16).stdout).tolist() == [
        [0, 0, 2, 255, 300]
    ]


def test_rescale_applies_to_colors_but_not_alpha(gsig):
    process = write_png(
        gsig, encode_npy(np.array([*[[[-1, 0, 4]]] * 3, [[7, 8, 200]]], np.int16)), "--rescale"
    )
    assert decode_with_pillow(process.stdout).tolist() == [*[[[0, 51, 255]]] * 3, [[7, 8, 200]]]


@pytest.mark.parametrize(("channel_count", "low", "high"), [(2, 0, 1), (4, -1, 1), (4, 0, 4000)])
def test_unnamed_data_channel_does_not_become_alpha(gsig, channel_count, low, high):
    data = encode_npy(np.random.default_rng(0).uniform(low, high, (channel_count, 9, 11)))
    assert "transparency" in gsig.expect_error("convert", "--rescale", "--to", "png", stdin=data)


@pytest.mark.parametrize("options", [("--dims", 1), ("--fs", 100)])
def test_rows_with_rate_or_dims_1_are_plotted_as_signals(gsig, options):
    assert decode_with_pillow(
        write_png(gsig, encode_npy(make_noise(2, 50)), *options).stdout
    ).shape == (3, 700, 1200)
    message = gsig.expect_error(
        "convert", "--to", "png", "--rescale", *options, stdin=encode_npy(make_noise(9)), code=2
    )
    assert "is a figure" in message


def test_channels_last_is_color_image(gsig):
    pixels = make_noise(20, 30, 3)
    assert_same(
        decode_with_pillow(write_png(gsig, encode_npy(pixels)).stdout), np.moveaxis(pixels, -1, 0)
    )


def make_png(*chunks):
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks
    )


IHDR, IEND = (b"IHDR", struct.pack(">IIBBBBB", 3, 2, 8, 0, 0, 0, 0)), (b"IEND", b"")
ROWS, TEXT = b"\0abc\0def", (b"tEXt", b"key\0value")
STREAM = zlib.compress(ROWS)
INTACT = make_png(IHDR, (b"IDAT", STREAM[:5]), (b"IDAT", b""), (b"IDAT", STREAM[5:]), TEXT, IEND)
CORRUPT_PNGS = {
    "adler": make_png(IHDR, (b"IDAT", STREAM[:-1] + bytes([STREAM[-1] ^ 1])), IEND),
    "crc of the text": INTACT.replace(b"value", b"Value"),
    "crc of the pixels": make_png(IHDR, (b"IDAT", STREAM))[:-4] + bytes(4) + INTACT[-12:],
    "filter": make_png(IHDR, (b"IDAT", zlib.compress(b"\0abc\5def")), IEND),
    "too few rows": make_png(IHDR, (b"IDAT", zlib.compress(ROWS[:4])), IEND),
    "too many rows": make_png(IHDR, (b"IDAT", zlib.compress(2 * ROWS)), IEND),
    "after the stream": make_png(IHDR, (b"IDAT", STREAM + b"more"), IEND),
    "interrupted": make_png(IHDR, (b"IDAT", STREAM[:5]), TEXT, (b"IDAT", STREAM[5:]), IEND),
    "no end": INTACT[:-12],
}


def test_png_with_split_idat_and_trailing_text_is_read(gsig):
    assert load_array(gsig, INTACT).tobytes() == b"abcdef"


@pytest.mark.parametrize("fault", CORRUPT_PNGS)
def test_corrupt_png_is_rejected(gsig, fault):
    message = gsig.expect_error("info", stdin=CORRUPT_PNGS[fault])
    assert "damaged PNG" in message or "truncated" in message


@pytest.mark.parametrize(("kind", "count"), [(0, 1), (4, 2), (2, 3), (6, 4)])
@pytest.mark.parametrize("depth", [8, 16])
def test_every_png_filter_sequence_is_decoded(gsig, kind, count, depth):
    filters = (
        [4] * 19
        + [filter_type for a in range(5) for b in range(5) for filter_type in (a, b)]
        + [4] * 37
    )
    rows = np.c_[np.uint8(filters), make_noise(len(filters), 45 * count * depth // 8)].astype(
        np.uint8
    )
    header = struct.pack(">IIBBBBB", 45, len(rows), depth, kind, 0, 0, 0)
    data = make_png((b"IHDR", header), (b"IDAT", zlib.compress(rows.tobytes())), IEND)
    assert_same(load_array(gsig, data), decode_png(data))


def make_differences(name):
    rng = np.random.default_rng(0)
    if name == "runs of every length":
        return np.repeat(rng.integers(0, 256, 800), np.arange(800))
    if name == "a code that would be too deep":
        return rng.permutation(np.repeat(np.arange(24), (1.7 ** np.arange(24)).astype(int)))
    if name == "short runs":
        return np.repeat(rng.integers(0, 3, 30000), rng.integers(1, 14, 30000))
    return rng.integers(0, 256, 200_000) * (name == "noise")


@pytest.mark.parametrize(
    "name", ["runs of every length", "a code that would be too deep", "short runs", "noise", "flat"]
)
def test_png_is_lossless_and_compresses_comparably_to_zlib(gsig, name):
    """A single row is delta-filtered, so the test controls the compressor's input."""
    steps = make_differences(name).astype(np.uint8)
    row = np.cumsum(steps, dtype=np.uint8)[None]
    data = write_png(gsig, encode_image(Image.fromarray(row), "PNG")).stdout
    assert_same(decode_with_pillow(data), row)
    compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
    assert len(data) < 1.1 * len(compressor.compress(steps.tobytes()) + compressor.flush()) + 100
