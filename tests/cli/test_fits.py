"""The structure of FITS files: HDUs, checksums, padding and compression, against Astropy."""

import gzip

import numpy as np
import pytest
from astropy.io import fits
from helpers import assert_same, list_files, load_array, load_without_warnings, read_axes
from PIL import Image

BLOCK_BYTES, CARD_BYTES = 2880, 80


def make_pixels(dtype="f4", shape=(37, 51)):
    return np.random.default_rng(1).uniform(0, 100, shape).astype(dtype)


def write_hdus(path, *hdus, **options):
    fits.HDUList(list(hdus)).writeto(path, **options)
    return bytearray(path.read_bytes())


def test_image_after_table_must_be_named(gsig, tmp_path):
    column = fits.Column("FLUX", "E", array=np.ones(9))
    table = fits.BinTableHDU.from_columns([column], name="LIGHTCURVE")
    mask = make_pixels("i4")
    write_hdus(tmp_path / "x.fits", fits.PrimaryHDU(), table, fits.ImageHDU(mask, name="APERTURE"))
    message = gsig.expect_error("reduce", "x.fits", "--mean", "all")
    assert "table LIGHTCURVE" in message
    assert "--array APERTURE" in message
    assert "is a table" in gsig.expect_error("info", "x.fits", "--array", "lightcurve")
    assert_same(load_array(gsig, "x.fits", "--array", "APERTURE"), mask)


@pytest.mark.parametrize(
    ("dtype", "shape", "is_compressed"),
    [
        ("f4", (37, 51), False),
        ("u1", (37, 51), False),
        ("u2", (37, 51), False),
        ("i2", (37, 51), True),
        ("u1", (4099, 4099), False),
    ],
)
def test_datasum_detects_flipped_bit(gsig, tmp_path, dtype, shape, is_compressed):
    pixels = make_pixels(dtype, shape)
    image = fits.CompImageHDU(pixels) if is_compressed else fits.ImageHDU(pixels)
    content = write_hdus(tmp_path / "x.fits", fits.PrimaryHDU(), image, checksum=True)
    assert_same(load_array(gsig, "x.fits"), pixels)
    with fits.open(tmp_path / "x.fits") as hdus:
        content[hdus.fileinfo(1)["datLoc"] + 37 * 8] ^= 1
    (tmp_path / "x.fits").write_bytes(content)
    assert "DATASUM" in gsig.expect_error("convert", "x.fits", "-o", "y.npy")
    assert not (tmp_path / "y.npy").exists()


@pytest.mark.parametrize(
    "stages", ["cut --where z=0:", "reduce --max z", "reduce --mean y,x", "conv -k box:1"]
)
def test_datasum_of_large_cube_is_verified_by_any_full_read(gsig, tmp_path, stages):
    hdu = fits.PrimaryHDU(np.ones((5, 1000, 1000), "f4"))
    content = write_hdus(tmp_path / "x.fits", hdu, checksum=True)
    content[BLOCK_BYTES + 3] ^= 1
    (tmp_path / "x.fits").write_bytes(content)
    assert "DATASUM" in gsig.expect_error(*stages.split(), "x.fits", "-o", "y.npy")


def test_edited_header_does_not_invalidate_data(gsig, tmp_path):
    hdu = fits.PrimaryHDU(make_pixels(), fits.Header({"OBJECT": "M31"}))
    content = write_hdus(tmp_path / "x.fits", hdu, checksum=True)
    assert_same(load_without_warnings(gsig, bytes(content.replace(b"M31", b"M32"))), make_pixels())


def test_compressed_image_is_read_in_any_card_order(gsig, tmp_path):
    image = fits.CompImageHDU(make_pixels("i2"), fits.Header({"OBJECT": "M31", "ZD": 12.5}))
    content = write_hdus(tmp_path / "x.fits", fits.PrimaryHDU(), image)
    first, second = (
        slice(offset, offset + CARD_BYTES)
        for offset in (content.index(b"ZTENSION="), content.index(b"ZBITPIX ="))
    )
    content[first], content[second] = content[second], content[first]
    gsig("convert", "-o", "y.fits", stdin=bytes(content))
    pixels, header = fits.getdata(tmp_path / "y.fits", header=True)
    assert_same(pixels.astype("i2"), make_pixels("i2"))
    assert set(header) == {"SIMPLE", "BITPIX", "NAXIS", "NAXIS1", "NAXIS2", "OBJECT", "ZD"}


@pytest.mark.parametrize("dtype", ["f4", "u2"])
def test_last_padding_is_optional(gsig, tmp_path, dtype):
    pixels = make_pixels(dtype)
    content = bytes(write_hdus(tmp_path / "x.fits", fits.PrimaryHDU(pixels), checksum=True))
    size = BLOCK_BYTES + pixels.nbytes
    assert_same(load_without_warnings(gsig, content[:size]), pixels)
    assert "truncated" in gsig.expect_error("info", stdin=content[: size - 1])


def test_gzip_is_read_and_verified(gsig, tmp_path):
    content = write_hdus(tmp_path / "x.fits", fits.PrimaryHDU(make_pixels()))
    packed = gzip.compress(content)
    members = gzip.compress(content[:4000]) + gzip.compress(content[4000:])
    for stream in packed, members, packed + bytes(9):
        assert_same(load_without_warnings(gsig, stream), make_pixels())
    assert "truncated" in gsig.expect_error("info", stdin=packed[:-5])
    assert "damaged" in gsig.expect_error("info", stdin=packed[:-8] + bytes(4) + packed[-4:])


def test_directory_of_gzip_files_is_converted_and_resumed(gsig, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        fits.writeto(tmp_path / "in" / f"{name}.fits.gz", make_pixels())
    arguments = ["convert", "in", "-o", "out/", "--to", "fits.gz", "--resume"]
    gsig(*arguments)
    assert list_files(tmp_path / "out") == ["a.fits.gz", "b.fits.gz"]
    complete, truncated = (tmp_path / "out" / f"{name}.fits.gz" for name in "ab")
    inode, packed = complete.stat().st_ino, truncated.read_bytes()
    truncated.write_bytes(packed[:-9])
    gsig(*arguments)
    assert (complete.stat().st_ino, truncated.read_bytes()) == (inode, packed)
    assert gzip.decompress(packed).startswith(b"SIMPLE")
    assert_same(fits.getdata(truncated).astype("f4"), make_pixels())


@pytest.mark.parametrize("has_primary_image", [False, True])
def test_extension_inherits_primary_header(gsig, tmp_path, has_primary_image):
    cards = {"EXPTIME": 90.0, "OBJECT": "primary " * 20, "TITLE": "long " * 30 + "end"}
    cards |= {"HIERARCH ESO DET ID": 1, "HIERARCH ESO TEL ID": 2, "BUNIT": "adu", "CRVAL1": 5.0}
    primary = fits.PrimaryHDU(make_pixels() if has_primary_image else None, fits.Header(cards))
    extension_cards = fits.Header({"OBJECT": "M31", "HIERARCH ESO DET ID": 3})
    write_hdus(
        tmp_path / "x.fits", primary, fits.ImageHDU(make_pixels(), extension_cards, name="SCI")
    )
    gsig("conv", "x.fits", "gauss:1", "--array", "SCI", "-o", "y.fits")
    header = fits.getheader(tmp_path / "y.fits")
    assert (header["EXPTIME"], header["OBJECT"], header["TITLE"]) == (90, "M31", cards["TITLE"])
    assert (header["ESO DET ID"], header["ESO TEL ID"], header.count("OBJECT")) == (3, 2, 1)
    assert ("BUNIT" in header) == ("CRVAL1" in header) == (not has_primary_image)


def test_statistics_and_checksums_of_source_are_not_written(gsig, tmp_path):
    cards = {"DATAMIN": 0.0, "DATAMAX": 100.0, "DATAMEAN": 50.0, "BUNIT": "adu"}
    fits.writeto(tmp_path / "x.fits", make_pixels(), fits.Header(cards), checksum=True)
    gsig("normalize", "x.fits", "--zscore", "-o", "y.fits")
    assert not {*cards, "CHECKSUM", "DATASUM"} & set(fits.getheader(tmp_path / "y.fits"))


def test_color_planes_round_trip_as_channels(gsig, tmp_path):
    pixels = make_pixels("u1", (6, 8, 3))
    Image.fromarray(pixels).save(tmp_path / "x.png")
    assert not gsig("convert", "x.png", "-o", "x.fits").stderr
    assert not gsig("convert", "x.fits", "-o", "y.fits").stderr
    assert [axis["name"] for axis in read_axes(gsig, "y.fits")] == ["channel", "y", "x"]
    gsig("convert", "y.fits", "-o", "y.png")
    assert_same(np.asarray(Image.open(tmp_path / "y.png")), pixels)


def test_frames_without_rate_round_trip_as_time_axis(gsig, tmp_path):
    np.save(tmp_path / "x.npy", make_pixels(shape=(5, 6, 8)))
    gsig("convert", "x.npy", "--axes", "time,y,x", "-o", "x.fits")
    assert fits.getval(tmp_path / "x.fits", "CTYPE3") == "TIME"
    assert [axis["name"] for axis in read_axes(gsig, "x.fits")] == ["time", "y", "x"]


@pytest.mark.parametrize("unit", ["Jy/beam", "10**(-20)*erg/s/cm**2/Angstrom"])
@pytest.mark.parametrize(
    ("stage", "retains_unit"),
    [
        ("reduce --mean z", True),
        ("reduce --argmax z", False),
        ("calc -e a*a", False),
        ("normalize --zscore", False),
    ],
)
def test_unit_is_written_only_while_valid(gsig, tmp_path, unit, stage, retains_unit):
    fits.writeto(tmp_path / "x.fits", make_pixels(shape=(3, 4, 5)), fits.Header({"BUNIT": unit}))
    gsig(*stage.split(), "x.fits", "-o", "y.fits")
    assert fits.getheader(tmp_path / "y.fits").get("BUNIT") == (unit if retains_unit else None)
