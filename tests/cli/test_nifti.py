"""Steps, origins and slice times in NIfTI headers, against nibabel."""

import nibabel
import numpy as np
import pytest
from helpers import assert_close, load_array, read_axes, read_table
from PIL import Image
from scipy import ndimage

AFFINE = np.array([[0, -2, 0, 30.1], [1.5, 0, 0, -40.7], [0, 0, 3, 7.3], [0, 0, 0, 1]])


def write_raw_nifti(path, values, sform, pixdim):
    """nibabel's images would reconcile pixdim with the sform."""
    header = nibabel.Nifti1Header()
    header.set_data_shape(values.shape)
    header.set_sform(sform, 2)
    header["pixdim"][1 : 1 + len(pixdim)] = pixdim
    header["vox_offset"] = 352
    path.write_bytes(header.binaryblock + bytes(4) + values.astype("f4").tobytes("F"))


def write_bold(path):
    values = np.random.default_rng(0).random((8, 10, 12, 6), "f4")
    image = nibabel.Nifti1Image(values, AFFINE)
    image.header.set_xyzt_units("mm", "msec")
    image.header.set_dim_info(slice=2)
    image.header["pixdim"][4] = 2000
    image.header["slice_code"], image.header["slice_end"] = 3, 11
    image.header["slice_duration"] = 125
    image.to_filename(path)
    return image


@pytest.mark.parametrize("repetition_time", [0, np.nan])
def test_undeclared_repetition_time_yields_no_rate(gsig, tmp_path, repetition_time):
    write_raw_nifti(
        tmp_path / "x.nii", np.ones((4, 4, 4, 9)), np.eye(4), [1, 1, 1, repetition_time]
    )
    gsig("cut", "x.nii", "--where", "time=2:", "-o", "y.nii")
    for name in "x.nii", "y.nii":
        assert not read_axes(gsig, name)[0].get("unit")
    assert nibabel.load(tmp_path / "y.nii").header["pixdim"][4] == 0
    gsig("convert", "x.nii", "--fs", 0.5, "-o", "y.nii")
    assert nibabel.load(tmp_path / "y.nii").header["pixdim"][4] == 2


def test_sform_overrides_pixdim(gsig, tmp_path, device):
    values = np.zeros((21, 21, 21))
    values[10, 10, 10] = 1
    write_raw_nifti(tmp_path / "x.nii", values, AFFINE, [1, 1, 1])
    assert [axis["step"] for axis in read_axes(gsig, "x.nii")] == [3, 2, 1.5]
    gsig("conv", "x.nii", "gauss:3mm", "--device", device, "-o", "y.nii")
    smooth = nibabel.load(tmp_path / "y.nii")
    assert_close(smooth.get_fdata(), ndimage.gaussian_filter(values, (2, 1.5, 1)), 1e-4)
    np.testing.assert_allclose(smooth.affine, AFFINE, atol=1e-5)
    assert smooth.header.get_zooms() == (1.5, 2, 3)


@pytest.mark.parametrize(
    "stage",
    [
        "cut --where z=2:8",
        "cut --where z=:8",
        "reduce --mean z --every 2",
        "reduce --mean time --every 2",
    ],
)
def test_stale_slice_times_are_cleared(gsig, tmp_path, stage):
    write_bold(tmp_path / "x.nii")
    assert "slice times" in gsig(*stage.split(), "x.nii", "-o", "y.nii").stderr
    header = nibabel.load(tmp_path / "y.nii").header
    assert [header[name] for name in ("slice_code", "slice_end", "slice_duration")] == [0, 0, 0]


@pytest.mark.parametrize(("selection", "seconds_per_unit"), [("x=2:", 1e-3), ("time=2:", 1)])
def test_slice_times_are_preserved_by_other_crops(gsig, tmp_path, selection, seconds_per_unit):
    expected = np.array(write_bold(tmp_path / "x.nii").header.get_slice_times()) / 1000
    assert not gsig("cut", "x.nii", "--where", selection, "-o", "y.nii").stderr
    times = np.array(nibabel.load(tmp_path / "y.nii").header.get_slice_times())
    np.testing.assert_allclose(times * seconds_per_unit, expected)


def test_crop_retains_origin_when_read_back(gsig, tmp_path):
    values = np.zeros((12, 10, 9), "f4")
    values[8, 6, 5] = 1
    source = nibabel.Nifti1Image(values, AFFINE)
    source.to_filename(tmp_path / "x.nii")
    gsig("cut", "x.nii", "--where", "x=3:", "--where", "z=2:", "-o", "y.nii.gz")
    gsig("cut", "y.nii.gz", "--where", "x=2:", "--where", "y=1:", "-o", "z.nii")
    for name in "x.nii", "y.nii.gz", "z.nii":
        peak = read_table(gsig("peaks", name, "--top", 1))[0]
        assert (peak["x_mm"], peak["y_mm"], peak["z_mm"]) == (12, 12, 15)
    crop = nibabel.load(tmp_path / "z.nii")
    np.testing.assert_allclose(crop.affine, source.slicer[5:, 1:, 2:].affine, atol=1e-5)
    assert len(crop.header.extensions) == 1
    # nibabel copies the extension, which then describes another grid.
    crop.slicer[1:].to_filename(tmp_path / "other.nii")
    assert read_table(gsig("peaks", "other.nii", "--top", 1))[0]["x_mm"] == 3


def test_computed_values_drop_intent_and_display_range(gsig, tmp_path):
    image = nibabel.Nifti1Image(np.ones((4, 5, 6), "f4"), AFFINE)
    image.header.set_intent("t test", (12,))
    image.header["cal_max"] = 5
    image.to_filename(tmp_path / "x.nii")
    gsig("cut", "x.nii", "--where", "x=1:", "-o", "crop.nii")
    gsig("calc", "x.nii", "-e", "100*a*a", "-o", "square.nii")
    crop, square = (nibabel.load(tmp_path / name).header for name in ("crop.nii", "square.nii"))
    assert (crop.get_intent()[:2], crop["cal_max"]) == (("t test", (12,)), 5)
    assert (square.get_intent()[0], square["cal_max"]) == ("none", 0)


def test_big_endian_extension_is_retained(gsig, tmp_path):
    image = nibabel.Nifti1Image(np.ones((4, 5, 6)), AFFINE, nibabel.Nifti1Header(endianness=">"))
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"text"))
    image.to_filename(tmp_path / "x.nii")
    gsig("convert", "x.nii", "-o", "y.nii")
    assert nibabel.load(tmp_path / "y.nii").header.extensions == image.header.extensions


def test_channels_are_fifth_dimension(gsig, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (6, 8, 3), "u1")
    Image.fromarray(pixels).save(tmp_path / "x.png")
    assert not gsig("convert", "x.png", "-o", "x.nii").stderr
    image = nibabel.load(tmp_path / "x.nii")
    assert (image.shape, image.header.get_intent()[0]) == ((8, 6, 1, 1, 3), "vector")
    assert read_axes(gsig, "x.nii")[0]["name"] == "channel"
    np.testing.assert_array_equal(load_array(gsig, "x.nii")[:, 0], pixels.transpose(2, 0, 1))


def test_transposed_scan_drops_affines(gsig, tmp_path):
    write_bold(tmp_path / "x.nii")
    assert "affines" in gsig("convert", "x.nii", "--axes", "time,x,y,z", "-o", "y.nii").stderr
    header = nibabel.load(tmp_path / "y.nii").header
    assert (header["sform_code"], header["qform_code"], header["slice_code"]) == (0, 0, 0)
    assert header.get_zooms()[:3] == (3, 2, 1.5)


def test_crops_by_gsig_and_nibabel_coincide(gsig, tmp_path):
    write_bold(tmp_path / "x.nii").slicer[3:, :, 2:].to_filename(tmp_path / "expected.nii")
    gsig("cut", "x.nii", "--where", "x=3:", "--where", "z=2:", "-o", "y.nii")
    gsig("calc", "y.nii", "expected.nii", "-e", "a-b", "-o", "difference.npy")
    assert not np.load(tmp_path / "difference.npy").any()


@pytest.mark.parametrize(
    ("stage", "intent"),
    [("cut --where x=2:", "t test"), ("conv -k gauss:1", "none"), ("conv -k box:3", "none")],
)
def test_smoothed_statistic_drops_intent(gsig, tmp_path, stage, intent):
    image = nibabel.Nifti1Image(np.ones((6, 7, 8), "f4"), np.eye(4))
    image.header.set_intent("t test", (10,))
    nibabel.save(image, tmp_path / "t.nii")
    gsig(*stage.split(), "t.nii", "-o", "y.nii")
    assert nibabel.load(tmp_path / "y.nii").header.get_intent()[0] == intent


def test_single_slice_nifti_is_blurred_as_2d_image(run_line, tmp_path):
    nibabel = pytest.importorskip("nibabel")
    pixels = np.random.default_rng(4).random((20, 24, 1))
    nibabel.save(nibabel.Nifti1Image(pixels, np.eye(4)), tmp_path / "slice.nii")
    run_line("conv slice.nii gauss:1 -o smooth.nii")
    expected = ndimage.gaussian_filter(pixels[..., 0], 1)
    assert_close(nibabel.load(tmp_path / "smooth.nii").get_fdata().squeeze(), expected, 1e-3)
