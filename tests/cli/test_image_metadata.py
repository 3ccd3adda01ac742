"""Orientation, colour profile, resolution, origin and map projection, from reader to writer."""

import numpy as np
import pytest
import tifffile
from helpers import (
    assert_close,
    assert_same,
    load_array,
    load_without_warnings,
    read_axes,
    write_imagej,
)
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

PIXELS = np.random.default_rng(0).integers(1, 256, (24, 32, 3), np.uint8)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()

PIXEL_SCALE, TIEPOINT, TRANSFORMATION, GEO_KEYS, GEO_TEXT = 33550, 33922, 34264, 34735, 34737
GDAL_NODATA, ORIENTATION = 42113, 274
PIXEL_IS_AREA, PIXEL_IS_POINT = 1, 2
GEOREFERENCES = {
    "scale": [(PIXEL_SCALE, "d", 3, (30, 20, 0)), (TIEPOINT, "d", 6, (2, 1, 0, 5e5, 4e6, 0))],
    "matrix": [(TRANSFORMATION, "d", 16, (30, 4, 0, 5e5, 3, -20, 0, 4e6, *[0] * 7, 1))],
    "control points": [
        (TIEPOINT, "d", 18, (0, 0, 0, 10, 50, 0, 32, 0, 0, 11, 50.1, 0, 0, 24, 0, 10.2, 49, 0))
    ],
}


@pytest.mark.parametrize("orientation", range(1, 9))
def test_png_orientation_is_applied(gsig, tmp_path, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    Image.fromarray(PIXELS[..., 0]).save(tmp_path / "in.png", exif=exif)
    with Image.open(tmp_path / "in.png") as image:
        assert_same(load_array(gsig, "in.png"), np.array(ImageOps.exif_transpose(image)))


@pytest.mark.parametrize("source", ["in.jpg", "in.png", "in.tif"])
@pytest.mark.parametrize("output", ["out.png", "out.tif"])
def test_profile_and_resolution_are_preserved(gsig, tmp_path, source, output, device):
    Image.fromarray(PIXELS).save(tmp_path / source, icc_profile=PROFILE, dpi=(300, 150))
    gsig("conv", source, "gauss:1", "--bits", 8, "--device", device, "-o", output)
    with Image.open(tmp_path / output) as image:
        assert image.info["icc_profile"] == PROFILE
        assert tuple(map(float, image.info["dpi"])) == pytest.approx((300, 150), abs=0.02)


def test_icc_profile_is_preserved_through_pipe(gsig, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "in.png", icc_profile=PROFILE)
    gsig("idwt", "-o", "out.png", stdin=gsig("dwt", "in.png").stdout)
    with Image.open(tmp_path / "out.png") as image:
        assert image.info["icc_profile"] == PROFILE


@pytest.mark.parametrize("options", [["--gray"], ["--channel", "red"]])
def test_color_profile_is_not_attached_to_grey(gsig, tmp_path, options):
    Image.fromarray(PIXELS).save(tmp_path / "in.png", icc_profile=PROFILE)
    gsig("convert", "in.png", *options, "-o", "out.png")
    with Image.open(tmp_path / "out.png") as image:
        assert "icc_profile" not in image.info


def test_png_gamma_is_preserved(gsig, tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (100_000).to_bytes(4, "big"))
    Image.fromarray(PIXELS).save(tmp_path / "in.png", pnginfo=chunks)
    gsig("convert", "in.png", "-o", "out.png")
    with Image.open(tmp_path / "out.png") as image:
        assert image.info["gamma"] == 1


def test_binning_lowers_resolution(gsig, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "in.png", dpi=(300, 300))
    gsig("reduce", "in.png", "--mean", "y,x", "--every", 4, "-o", "out.png")
    with Image.open(tmp_path / "out.png") as image:
        assert image.info["dpi"] == pytest.approx((75, 75), abs=0.02)


@pytest.mark.parametrize("output", ["out.ome.tif", "out.tif"])
def test_cut_preserves_start_of_every_axis(gsig, tmp_path, output):
    stack = np.zeros((6, 5, 40, 44), np.uint16)
    write_imagej(tmp_path / "in.tif", stack, "TZYX", 0.5, spacing=2, finterval=1.5)
    ranges = [f"--where={limit}" for limit in ("time=2:", "z=1:", "y=4:", "x=30:")]
    gsig("cut", "in.tif", *ranges, "-o", output)
    assert [axis["start"] for axis in read_axes(gsig, output)] == [3, 2, 2, 15]
    assert tifffile.imread(tmp_path / output).shape == (4, 4, 36, 14)


def test_imagej_curve_is_applied(gsig, tmp_path):
    stored = PIXELS[..., 0]
    write_imagej(tmp_path / "in.tif", stored, "YX", cf=1, c0=3, c1=0.5, c2=0.01)
    assert_close(load_array(gsig, "in.tif"), np.polyval([0.01, 0.5, 3], stored.astype(float)))
    write_imagej(tmp_path / "in.tif", stored, "YX", cf=8, c0=3)
    assert "--indexed" in gsig.expect_error("info", "in.tif")
    assert_same(load_array(gsig, "in.tif", "--indexed"), stored)


@pytest.mark.parametrize(
    ("function", "definition"),
    [
        (0, lambda x, a, b, *_: a + b * x),
        (2, lambda x, *c: np.polyval(c[3::-1], x)),
        (3, lambda x, *c: np.polyval(c[::-1], x)),
        (4, lambda x, a, b, *_: a * np.exp(b * x)),
        (5, lambda x, a, b, *_: a * x**b),
        (6, lambda x, a, b, *_: a * np.log(b * x)),
        (7, lambda x, a, b, c, d, _: d + (a - d) / (1 + (x / c) ** b)),
        (11, lambda x, a, b, c, *_: a * np.exp(-b * x) + c),
        (13, lambda x, a, b, c, *_: a * (1 - np.exp(-b * x)) + c),
    ],
)
def test_imagej_curves_match_their_equations(gsig, tmp_path, function, definition):
    stored, coefficients = PIXELS[..., 0], (3, 0.02, 0.5, 0.004, 1e-5)
    settings = {f"c{index}": value for index, value in enumerate(coefficients)}
    write_imagej(tmp_path / "in.tif", stored, "YX", cf=function, **settings)
    assert_close(load_array(gsig, "in.tif"), definition(stored.astype(float), *coefficients))


def write_geotiff(path, pixels, tags, raster_type=PIXEL_IS_AREA):
    keys = (1, 1, 0, 2, 1025, 0, 1, raster_type, 3072, 0, 1, 32633)
    tags = [*tags, (GEO_KEYS, "H", len(keys), keys), (GEO_TEXT, "s", 0, "UTM 33N|")]
    tifffile.imwrite(path, pixels, extratags=[(*tag, True) for tag in tags])


def read_tags(path):
    with tifffile.TiffFile(path) as file:
        return {tag.code: tag.value for tag in file.pages[0].tags}


def locate_pixel(path, row, column):
    """Returns the model coordinates of a pixel's centre, per the GeoTIFF specification."""
    tags = read_tags(path)
    centre = 0.5 if tags[GEO_KEYS][7] == PIXEL_IS_AREA else 0
    i, j = column + centre, row + centre
    if TRANSFORMATION in tags:
        return (np.reshape(tags[TRANSFORMATION], (4, 4)) @ [i, j, 0, 1])[:2]
    points = np.reshape(tags[TIEPOINT], (-1, 6))
    if PIXEL_SCALE in tags:
        steps = np.array(tags[PIXEL_SCALE][:2]) * (1, -1)
        return points[0, 3:5] + ((i, j) - points[0, :2]) * steps
    return [i, j, 1] @ np.linalg.solve(np.c_[points[:, :2], np.ones(3)], points[:, 3:5])


@pytest.mark.parametrize("georeference", GEOREFERENCES)
@pytest.mark.parametrize("raster_type", [PIXEL_IS_AREA, PIXEL_IS_POINT])
@pytest.mark.parametrize(
    ("command", "source_pixel"),
    [
        ("conv in.tif gauss:1", (2, 3)),
        ("conv in.tif box.npy --mode valid", (3, 5)),
        ("conv in.tif box.npy --mode full", (1, 1)),
        ("cut in.tif --where x=5: --where y=8:20", (10, 8)),
        ("reduce in.tif --mean y,x --every 4", (9.5, 13.5)),
        ("cut in.tif --spacing 30m --where x=2: then reduce --mean y,x --every 3", (7, 12)),
        ("cut in.tif --where x=4: then reduce --mean y,x --every 2", (4.5, 10.5)),
    ],
)
def test_georeference_is_updated_with_pixel_grid(
    gsig, tmp_path, georeference, raster_type, command, source_pixel
):
    source, output = tmp_path / "in.tif", tmp_path / "out.tif"
    write_geotiff(source, PIXELS[..., 0], GEOREFERENCES[georeference], raster_type)
    np.save(tmp_path / "box.npy", np.ones((3, 5)))
    gsig(*command.split(), "-o", output)
    expected = locate_pixel(source, *source_pixel)
    np.testing.assert_allclose(locate_pixel(output, 2, 3), expected, rtol=1e-12)
    for code in GEO_KEYS, GEO_TEXT:
        assert read_tags(output)[code] == read_tags(source)[code]


def test_projection_is_dropped_when_pixels_cannot_be_located(gsig, tmp_path):
    write_geotiff(tmp_path / "in.tif", PIXELS[..., 0], GEOREFERENCES["scale"])
    args = ["in.tif", "--axes=x,y", "--mean", "y,x", "--every", 2, "-o", "out.tif"]
    assert "projection is dropped" in gsig("reduce", *args).stderr
    assert TIEPOINT not in read_tags(tmp_path / "out.tif")


def test_missing_pixels_are_declared_in_geotiff(gsig, tmp_path):
    raster = np.full((16, 16), 100, np.uint16)
    raster[:, :8] = 0
    write_geotiff(
        tmp_path / "in.tif", raster, [*GEOREFERENCES["scale"], (GDAL_NODATA, "s", 0, "0")]
    )
    assert gsig("reduce", "in.tif", "--mean", "all").stdout.split()[-1] == b"100"
    gsig("convert", "in.tif", "-o", "out.tif")
    assert read_tags(tmp_path / "out.tif")[GDAL_NODATA] == "nan"
    expected = np.where(raster == 0, np.nan, raster)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), expected)


def test_geotiff_bands_are_written_to_one_page(gsig, tmp_path):
    bands = np.random.default_rng(0).integers(0, 9000, (5, 12, 14), np.uint16)
    tags = [(*tag, True) for tag in GEOREFERENCES["scale"]]
    layout = {"photometric": "minisblack", "planarconfig": "separate"}
    tifffile.imwrite(tmp_path / "in.tif", bands, extratags=tags, **layout)
    gsig("convert", "in.tif", "-o", "out.tif")
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert_same(file.pages[0].asarray(), bands)
    assert_same(load_array(gsig, "out.tif"), bands)


def test_gdal_scale_applies_after_nodata_value(gsig, tmp_path):
    stored = np.array([[0, 10], [20, 30]], np.uint16)
    items = '<Item sample="0" role="offset">-5</Item><Item sample="0" role="scale">0.5</Item>'
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>"), (GDAL_NODATA, "s", 0, "0")]
    write_geotiff(tmp_path / "in.tif", stored, tags)
    values = load_array(gsig, "in.tif", "--missing", "keep")
    np.testing.assert_array_equal(values, [[np.nan, 0], [5, 10]])
    np.testing.assert_array_equal(load_array(gsig, "in.tif", "--nodata", "none"), stored / 2 - 5)


def test_rpc_model_is_updated_with_pixel_grid(gsig, tmp_path):
    rpc_tag, offsets, scales = 50844, slice(2, 4), slice(7, 9)
    source = np.arange(1.0, 93.0)
    write_geotiff(tmp_path / "in.tif", PIXELS[..., 0], [(rpc_tag, "d", 92, source)])
    stages = "cut in.tif --where x=4: --where y=6: then reduce --mean y,x --every 2"
    gsig(*stages.split(), "-o", "out.tif")
    result = np.array(read_tags(tmp_path / "out.tif")[rpc_tag])
    # The polynomials give a normalized (line, sample), whose pixel is offset + scale * that.
    for normalized in -1, 0.5:
        old, new = (rpc[offsets] + rpc[scales] * normalized for rpc in (source, result))
        assert_close((6.5, 4.5) + 2 * new, old)
    assert_same(np.delete(result, [2, 3, 7, 8]), np.delete(source, [2, 3, 7, 8]))


@pytest.mark.parametrize(("dtype", "opaque"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_premultiplied_colors_are_divided_by_alpha(gsig, tmp_path, dtype, opaque):
    straight = np.array([[[1, 0.6, 0, 1], [1, 0.2, 0.4, 1 / 3], [0, 0, 0, 0]]]) * opaque
    stored = straight.copy()
    stored[..., :3] *= straight[..., 3:] / opaque
    stored = (stored if dtype == "f4" else stored.round()).astype(dtype)
    tifffile.imwrite(tmp_path / "in.tif", stored, photometric="rgb", extrasamples=["assocalpha"])
    assert_close(load_array(gsig, "in.tif").astype(float), straight.transpose(2, 0, 1))
    assert_same(load_array(gsig, "in.tif", "--indexed"), stored.transpose(2, 0, 1))


@pytest.mark.parametrize("letter", "EH")
def test_spectral_pages_are_channels(gsig, tmp_path, letter):
    tifffile.imwrite(tmp_path / "in.tif", np.ones((5, 8, 8)), metadata={"axes": f"{letter}YX"})
    assert [axis["name"] for axis in read_axes(gsig, "in.tif")] == ["channel", "y", "x"]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["x.jpg", "x.tif"])
def test_orientation_is_applied_unless_as_stored(gsig, tmp_path, name, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(np.arange(240, dtype="u1").reshape(8, 10, 3)).save(tmp_path / name, exif=exif)
    stored = Image.fromarray(np.moveaxis(load_array(gsig, name, "--as-stored"), 0, 2))
    stored.getexif()[274] = orientation
    actual = load_without_warnings(gsig, (tmp_path / name).read_bytes())
    assert_same(load_array(gsig, name, "--upright"), actual)
    assert_same(np.moveaxis(actual, 0, 2), np.array(ImageOps.exif_transpose(stored)))
