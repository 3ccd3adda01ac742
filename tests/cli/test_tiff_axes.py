"""The axes and calibration of ImageJ and OME TIFFs, as tifffile writes and reads them."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest
import tifffile
from helpers import assert_same, encode_npy, load_array, read_axes, write_imagej

STEPS = {"T": {"unit": "s", "step": 1.5}, "Z": {"unit": "um", "step": 2}, "C": {}}
STEPS |= {key: {"unit": "um", "step": 0.325} for key in "YX"}
NAMES = {"T": "time", "Z": "z", "C": "channel", "Y": "y", "X": "x"}
SIZES = {"T": 4, "Z": 5, "C": 3, "Y": 40, "X": 44}


def make_pixels(letters, dtype="u2", sizes=SIZES):
    shape = [sizes[letter] for letter in letters]
    return np.random.default_rng(0).integers(0, 120, shape).astype(dtype)


def move_channels_first(letters):
    return sorted(letters, key=lambda letter: letter != "C")


def get_expected_axes(letters):
    return [{"name": NAMES[letter], **STEPS[letter]} for letter in move_channels_first(letters)]


@pytest.mark.parametrize("letters", ["YX", "TYX", "ZYX", "CYX", "TZYX", "ZCYX", "TZCYX"])
@pytest.mark.parametrize(
    "sizes", [SIZES, dict.fromkeys("TZC", 2) | {"Y": 40, "X": 44}, SIZES | {"Y": 2, "X": 3}]
)
def test_imagej_stack_round_trips_with_axes(gsig, tmp_path, letters, sizes):
    pixels = make_pixels(letters, sizes=sizes)
    write_imagej(tmp_path / "in.tif", pixels, letters, 0.325, spacing=2, finterval=1.5)
    assert read_axes(gsig, "in.tif") == get_expected_axes(letters)

    gsig("convert", "in.tif", "-o", "out.tif")
    assert read_axes(gsig, "out.tif") == get_expected_axes(letters)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert file.series[0].axes == "".join(move_channels_first(letters))
        assert_same(
            file.asarray(),
            pixels.transpose([letters.index(a) for a in move_channels_first(letters)]),
        )


def test_output_has_imagej_calibration_metadata(gsig, tmp_path):
    args = ["--axes", "time,z,y,x", "--spacing", "2um,0.5um,0.25um", "--fs", "4", "-o", "out.tif"]
    gsig("convert", *args, stdin=encode_npy(make_pixels("TZYX")))
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        info = file.imagej_metadata
        assert [info[key] for key in ("frames", "slices", "unit", "spacing", "finterval")] == [
            4,
            5,
            "um",
            2,
            0.25,
        ]
        assert file.pages[0].resolution == (4, 2)


@pytest.mark.parametrize(
    ("metadata", "axis", "expected"),
    [
        ({"unit": "micron"}, 2, {"unit": "um", "step": 0.2}),
        ({"unit": "\\u00B5m"}, 2, {"unit": "um", "step": 0.2}),
        ({"unit": "pixel"}, 2, {}),
        ({"yunit": "mm"}, 1, {"unit": "um", "step": 200}),
        ({"xorigin": 10}, 2, {"unit": "um", "step": 0.2, "start": -2}),
        ({"finterval": 2, "tunit": "min"}, 0, {"unit": "s", "step": 120}),
        ({"finterval": 0, "fps": 7}, 0, {}),
    ],
)
def test_imagej_calibration_is_read(gsig, tmp_path, metadata, axis, expected):
    write_imagej(tmp_path / "in.tif", make_pixels("TYX"), "TYX", **metadata)
    assert read_axes(gsig, "in.tif")[axis] == {"name": ("time", "y", "x")[axis], **expected}


def test_dpi_is_not_used_as_calibration(gsig, tmp_path):
    tifffile.imwrite(
        tmp_path / "in.tif", make_pixels("YX"), resolution=(300, 300), resolutionunit="INCH"
    )
    assert read_axes(gsig, "in.tif") == [{"name": "y"}, {"name": "x"}]


@pytest.mark.parametrize("letters", ["TCZYX", "ZTCYX", "CYX"])
@pytest.mark.parametrize("dtype", ["u2", "i4", "f8"])
def test_ome_stack_round_trips_with_axes_and_names(gsig, tmp_path, letters, dtype):
    names = ["DAPI", 'a<b & "c"', "µ→😀"]
    metadata = {
        "axes": letters,
        "PhysicalSizeX": 0.325,
        "PhysicalSizeY": 325,
        "PhysicalSizeYUnit": "nm",
        "PhysicalSizeZ": 2,
        "TimeIncrement": 1500,
        "TimeIncrementUnit": "ms",
        "Channel": {"Name": names},
    }
    pixels = make_pixels(letters, dtype)
    tifffile.imwrite(tmp_path / "in.ome.tif", pixels, metadata=metadata, photometric="minisblack")
    expected = get_expected_axes(letters)
    expected[0]["labels"] = names
    assert read_axes(gsig, "in.ome.tif") == expected
    assert_same(
        load_array(gsig, "in.ome.tif", "--channel", "DAPI"), pixels.take(0, letters.index("C"))
    )

    gsig("convert", "in.ome.tif", "-o", "out.tif")
    assert read_axes(gsig, "out.tif") == expected
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert_same(file.asarray(), np.moveaxis(pixels, letters.index("C"), 0))
        written = ET.fromstring(file.ome_metadata).find(".//{*}Pixels")
    assert (written.get("PhysicalSizeY"), written.get("PhysicalSizeYUnit")) == ("0.325", "µm")
    assert [channel.get("Name") for channel in written.findall("{*}Channel")] == names


@pytest.mark.parametrize("letters", ["YX", "ZYX"])
def test_color_image_preserves_its_spacing(gsig, tmp_path, letters):
    pixels = make_pixels(letters + "C", "u1")
    tifffile.imwrite(tmp_path / "in.tif", pixels, photometric="rgb")
    gsig("convert", "in.tif", "--spacing", "0.5mm", "-o", "out.tif")
    assert read_axes(gsig, "out.tif") == read_axes(gsig, "in.tif", "--spacing", "0.5mm")
    assert_same(tifffile.imread(tmp_path / "out.tif"), np.moveaxis(pixels, -1, -3))


def test_ome_extension_selects_ome_format(gsig, tmp_path):
    gsig("convert", "--axes", "y,x", "-o", "out.ome.tif", stdin=encode_npy(make_pixels("YX")))
    with tifffile.TiffFile(tmp_path / "out.ome.tif") as file:
        assert file.is_ome


def test_labels_preserve_spacing_of_their_image(gsig, tmp_path):
    write_imagej(tmp_path / "in.tif", make_pixels("YX"), "YX", 0.325)
    gsig("regions", "in.tif", "--above", 100, "-o", "labels.tif")
    assert read_axes(gsig, "labels.tif") == get_expected_axes("YX")


@pytest.mark.parametrize("size", [1000.9, 650.4, 100.01, 0.1083333, 3])
def test_pixel_size_preserves_precision(gsig, size):
    gsig("convert", "--spacing", f"{size}nm", "-o", "out.tif", stdin=encode_npy(make_pixels("YX")))
    assert read_axes(gsig, "out.tif")[1]["step"] == pytest.approx(size, rel=3e-7)
