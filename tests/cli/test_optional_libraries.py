"""Each lazily loaded library either works or is reported as omitted from the build."""

import re

import h5py
import netCDF4
import nibabel
import numpy as np
import obspy
import pytest
import soundfile
from astropy.io import fits
from hdf5storage import savemat as save_mat73
from helpers import encode_wav
from scipy.io import savemat

VALUES = np.arange(2304, dtype=np.float32).reshape(48, 48)


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["values"] = VALUES


def write_netcdf(path, version):
    with netCDF4.Dataset(path, "w", format=version) as file:
        file.createDimension("y", 48)
        file.createDimension("x", 48)
        file.createVariable("values", "f4", ("y", "x"))[:] = VALUES


# File name: (required features, writer). The error names the first missing feature.
FILES = {
    "x.wav": (["audio"], lambda path: path.write_bytes(encode_wav(np.ones((VALUES.size, 1), int)))),
    "x.mp3": (["MP3"], lambda path: soundfile.write(path, np.zeros(VALUES.size), 44100)),
    "x.mat": (["MAT"], lambda path: savemat(path, {"values": VALUES})),
    "v73.mat": (["MAT", "HDF5"], lambda path: save_mat73(str(path), {"values": VALUES})),
    "x.h5": (["HDF5"], write_hdf5),
    "v3.nc": (["NetCDF"], lambda path: write_netcdf(path, "NETCDF3_CLASSIC")),
    "v4.nc": (["HDF5", "NetCDF"], lambda path: write_netcdf(path, "NETCDF4")),
    "x.fits": (["FITS"], lambda path: fits.writeto(path, VALUES)),
    "x.nii.gz": (["NIfTI"], lambda path: nibabel.Nifti1Image(VALUES, None).to_filename(path)),
    "x.mseed": (["miniSEED"], lambda path: obspy.Trace(VALUES.ravel()).write(path, "MSEED")),
}


def run_or_expect_omission(gsig, features, *arguments):
    """Returns whether the command ran."""
    version = gsig("--version").stdout.decode().partition("left out: ")[2]
    omitted_libraries = dict(re.findall(r"(\w[\w ]*) \((.*?)\)", version))
    for feature in features:
        if library := omitted_libraries.get(feature):
            message = gsig(*arguments, code=1, skip_if_omitted=False).stderr
            assert f"{feature} requires {library}, which was left out of this build" in message
            return False
    gsig(*arguments, skip_if_omitted=False)
    return True


@pytest.mark.parametrize("name", FILES)
def test_file_is_read_or_names_omitted_library(gsig, tmp_path, name):
    features, write_file = FILES[name]
    write_file(tmp_path / name)
    if run_or_expect_omission(gsig, features, "convert", name, "-o", "out.npy"):
        assert np.load(tmp_path / "out.npy").size == VALUES.size


@pytest.mark.parametrize(
    ("name", "feature"),
    [("o.flac", "audio"), ("o.mat", "MAT"), ("o.nc", "NetCDF"), ("o.nii", "NIfTI")],
)
def test_omitted_writer_preserves_old_output(gsig, tmp_path, name, feature):
    np.save(tmp_path / "x.npy", np.zeros((2, 100)))
    (tmp_path / name).write_bytes(b"old")
    has_run = run_or_expect_omission(gsig, [feature], "convert", "x.npy", "--fs=8000", "-o", name)
    assert ((tmp_path / name).read_bytes() != b"old") == has_run


def test_eigs_runs_or_names_omitted_library(gsig, tmp_path):
    np.save(tmp_path / "x.npy", np.diag([1.0, 3.0, 2.0]))
    arguments = ["eigs", "x.npy", "--device=cpu", "-o", "out.npz"]
    if run_or_expect_omission(gsig, ["linear algebra"], *arguments):
        assert np.load(tmp_path / "out.npz")["values"].max() == pytest.approx(3)
