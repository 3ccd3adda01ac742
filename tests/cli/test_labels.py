"""regions on a label image."""

import numpy as np
import pytest
import tifffile
from helpers import assert_same, read_arrays, read_table
from PIL import Image
from scipy import ndimage


def make_labels():
    """Labels 7 and 3 are adjacent, 200 has two components, and 9 is one pixel."""
    labels = np.zeros((12, 70), np.uint8)
    labels[1:5, 2:68] = 7
    labels[5:9, 4:9] = 3
    labels[0, :2] = labels[10:, 60:] = 200
    labels[11, 0] = 9
    return labels


def assert_region_properties(table, labels):
    numbers = np.unique(labels[labels > 0])
    np.testing.assert_array_equal(table["label"], numbers)
    np.testing.assert_array_equal(table["area"], np.bincount(labels.ravel())[numbers])
    centroids = np.column_stack([table[name] for name in "zyx"[-labels.ndim :]])
    np.testing.assert_allclose(centroids, ndimage.center_of_mass(labels > 0, labels, numbers))
    boxes = [box for box in ndimage.find_objects(labels) if box]
    np.testing.assert_array_equal(table["top"], [box[-2].start for box in boxes])
    np.testing.assert_array_equal(table["right"], [box[-1].stop - 1 for box in boxes])


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "i8"])
@pytest.mark.parametrize("dims", [2, 3])
def test_each_label_is_one_region(gsig, tmp_path, device, dtype, dims):
    labels = make_labels() if dims == 2 else np.stack([make_labels(), make_labels()[::-1]])
    np.save(tmp_path / "x.npy", labels.astype(dtype))
    assert_region_properties(read_table(gsig("regions", "x.npy", "--device", device)), labels)


def test_adjacent_labels_are_separate_regions(gsig, data_directory):
    path = data_directory / "nuclei-labels.tif"
    assert_region_properties(read_table(gsig("regions", path)), tifffile.imread(path))


def test_min_area_preserves_label_values_per_plane(gsig, tmp_path, device):
    labels = np.stack([make_labels(), 0 * make_labels(), make_labels() // 2])
    np.save(tmp_path / "x.npy", labels)
    args = ["regions", "x.npy", "--dims", 2, "--min-area", 2, "--to", "npz", "--device", device]
    actual = read_arrays(gsig(*args))
    assert actual["channel"].tolist() == [1, 1, 1, 3, 3, 3]
    assert actual["label"].tolist() == [3, 7, 200, 1, 3, 100]
    labels[:, 11, 0] = 0
    assert_same(actual["labels"], labels.astype("i4"))


@pytest.mark.parametrize("name", ["x.png", "x.tif"])
def test_palette_indices_are_labels(gsig, tmp_path, name):
    image = Image.fromarray(make_labels())
    image.putpalette(np.random.default_rng(0).integers(1, 256, 768).tolist())
    image.save(tmp_path / name)
    process = gsig("regions", name)
    assert_region_properties(read_table(process), make_labels())
    assert not process.stderr


def test_colors_of_equal_luma_are_different_labels(gsig, tmp_path):
    pixels = np.zeros((6, 8, 3), np.uint8)
    pixels[1:3, 1:4] = 196, 0, 0
    pixels[3:5, 1:5] = 0, 100, 0
    Image.fromarray(pixels).save(tmp_path / "x.png")
    table = read_table(gsig("regions", "x.png"))
    assert table["label"].tolist() == [0x006400, 0xC40000]
    assert table["area"].tolist() == [8, 6]


def test_above_yields_connected_regions(gsig, tmp_path):
    np.save(tmp_path / "x.npy", make_labels())
    expected = ndimage.label(make_labels(), np.ones((3, 3)))[1]
    assert len(read_table(gsig("regions", "x.npy", "--above", 0))) == expected
    assert "--above 0" in gsig.expect_error("regions", "x.npy", "--connectivity", 4)
