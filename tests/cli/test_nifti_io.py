"""NIfTI input and output, against nibabel."""

import gzip

import nibabel
import numpy as np
import pytest
from full_range_arrays import RNG, TYPES, make_full_range_array
from helpers import assert_close, assert_same, list_files, load_array, read_axes, write_imagej
from scipy import ndimage

AFFINE = np.array([[0, -2.2, 0, 30], [1.5, 0, 0, -40], [0, 0, 3, 7], [0, 0, 0, 1]])


def save_nifti(path, x, kind=nibabel.Nifti1Image, order="<"):
    image = kind(x, AFFINE, kind.header_class(endianness=order), dtype=x.dtype)
    image.set_qform(AFFINE, 1)
    image.header.set_xyzt_units("mm", "msec")
    image.header["pixdim"][4], image.header["descrip"] = 800, "a scan"
    if order == "<":
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"kept"))
    image.to_filename(path)


@pytest.mark.parametrize("dtype", [*TYPES, "c8"])
@pytest.mark.parametrize(
    ("name", "kind", "order"),
    [
        ("x.nii", nibabel.Nifti1Image, "<"),
        ("x.nii.gz", nibabel.Nifti2Image, "<"),
        ("x.nii", nibabel.Nifti1Image, ">"),
        ("x.nii", nibabel.Nifti2Image, ">"),
    ],
)
def test_nifti_round_trips_with_header(gsig, tmp_path, dtype, name, kind, order):
    x = make_full_range_array(dtype, 5, 4, 3, 2)
    save_nifti(tmp_path / name, x, kind, order)
    assert_same(load_array(gsig, (tmp_path / name).read_bytes()), x.T)
    gsig("convert", "-o", f"out{name}", stdin=gsig("convert", name).stdout)
    old, new = nibabel.load(tmp_path / name), nibabel.load(tmp_path / f"out{name}")
    assert_same(np.asarray(new.dataobj), x)
    assert type(new) is kind
    assert new.header.extensions == old.header.extensions
    for field in "descrip", "pixdim", "xyzt_units", "sform_code", "qform_code":
        assert_same(new.header[field].tolist(), old.header[field].tolist())
    np.testing.assert_allclose([new.get_sform(), new.get_qform()], [AFFINE] * 2, atol=1e-5)


def test_nifti_axes_and_scaling_are_read(gsig, tmp_path):
    save_nifti(tmp_path / "x.nii", make_full_range_array("i2", 5, 4, 3, 2))
    actual = [(axis["name"], axis["step"], axis["unit"]) for axis in read_axes(gsig, "x.nii")]
    assert actual == [("time", 0.8, "s"), ("z", 3, "mm"), ("y", 2.2, "mm"), ("x", 1.5, "mm")]
    nibabel.Nifti1Image(RNG.normal(50, 9, (5, 4, 3)), AFFINE, dtype="i2").to_filename(
        tmp_path / "y.nii"
    )
    assert_close(load_array(gsig, "y.nii"), nibabel.load(tmp_path / "y.nii").get_fdata().T, 1e-7)


def test_crop_updates_affine_and_labels_preserve_it(gsig, tmp_path):
    save_nifti(tmp_path / "x.nii", make_full_range_array("f4", 9, 8, 7))
    gsig("conv", "x.nii", "box:3", "--mode", "valid", "-o", "y.nii")
    new, expected = (
        nibabel.load(tmp_path / "y.nii"),
        nibabel.load(tmp_path / "x.nii").slicer[1:-1, 1:-1, 1:-1],
    )
    np.testing.assert_allclose([new.get_sform(), new.get_qform()], [expected.affine] * 2, atol=1e-5)
    gsig("regions", "x.nii", "--above", 90, "-o", "labels.nii.gz")
    np.testing.assert_allclose(nibabel.load(tmp_path / "labels.nii.gz").affine, AFFINE, atol=1e-5)


def test_calibrated_stack_becomes_nifti(gsig, tmp_path):
    x = make_full_range_array("u2", 3, 4, 50, 60)
    write_imagej(tmp_path / "x.tif", x, "TZYX", 500, spacing=2000, finterval=3)
    gsig("convert", "x.tif", "-o", "x.nii")
    image = nibabel.load(tmp_path / "x.nii")
    assert_same(np.asarray(image.dataobj), x.T)
    assert (image.header.get_zooms(), image.header.get_xyzt_units()) == (
        (0.5, 0.5, 2, 3),
        ("mm", "sec"),
    )


def test_large_nifti_streams_and_corruption_is_detected(gsig, tmp_path):
    x = RNG.integers(0, 9, (128, 128, 300)).astype("f4")
    save_nifti(tmp_path / "x.nii", x)
    gsig("convert", "x.nii", "--max-memory", "16M", "-o", "y.nii.gz")
    packed = (tmp_path / "y.nii.gz").read_bytes()
    assert_same(np.asarray(nibabel.Nifti1Image.from_bytes(gzip.decompress(packed)).dataobj), x)
    assert "truncated" in gsig.expect_error("convert", "-o", "z.npy", stdin=packed[:-5])
    assert "damaged" in gsig.expect_error(
        "convert", "-o", "z.npy", stdin=packed[:-8] + bytes(4) + packed[-4:]
    )
    assert "truncated" in gsig.expect_error("info", stdin=(tmp_path / "x.nii").read_bytes()[:-1])


def test_real_scan_is_smoothed_in_millimetres(gsig, data_directory, tmp_path):
    path = data_directory / "scans" / "fmri.nii.gz"
    x = load_array(gsig, path)
    assert (x.shape, x.sum()) == ((2, 24, 96, 128), 101_985_356)
    gsig("conv", path, "gauss:3mm", "--boundary", "symmetric", "-o", "smooth.nii.gz")
    smooth = nibabel.load(tmp_path / "smooth.nii.gz")
    assert_close(smooth.get_fdata().T, ndimage.gaussian_filter(1.0 * x, (0, 3 / 2.2, 1.5, 1.5)))
    assert_same(smooth.affine, nibabel.load(path).affine)


@pytest.mark.parametrize("extension", ["nii", "nii.gz", "fits", "nc"])
def test_resume_regenerates_truncated_output(gsig, tmp_path, extension):
    (tmp_path / "d").mkdir()
    for name in "abc":
        save_nifti(tmp_path / "d" / f"{name}.nii.gz", make_full_range_array("f4", 20, 20, 9))
    args = ["conv", "d", "-k", "box:3", "-o", "r/", "--to", extension, "--resume"]
    gsig(*args)
    assert list_files(tmp_path / "r") == [f"{name}.{extension}" for name in "abc"]
    path = tmp_path / "r" / f"b.{extension}"
    content = path.read_bytes()
    path.write_bytes(content[:-2880])
    assert "2 " in gsig(*args).stderr
    assert path.read_bytes() == content
