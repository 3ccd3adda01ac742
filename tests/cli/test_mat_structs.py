"""Fields of MATLAB structs, against SciPy and hdf5storage."""

import hdf5storage
import numpy as np
import pytest
from helpers import assert_same, load_array, read_info
from scipy.io import savemat

RNG = np.random.default_rng(8)


@pytest.mark.parametrize("version", ["5", "7", "7.3"])
def test_struct_fields_are_selected_by_path(gsig, tmp_path, version):
    x, z = RNG.normal(size=(200, 1)), RNG.normal(size=(3, 4)) * 1j
    variables = {
        "run": {"x": x, "fs": 250.0, "name": "a", "inner": {"z": z}, "none": np.zeros((0, 0))}
    }
    if version == "7.3":
        hdf5storage.savemat(str(tmp_path / "x.mat"), variables)
    else:
        savemat(tmp_path / "x.mat", variables, do_compression=version == "7")
    assert_same(load_array(gsig, "x.mat", "--array", "run.x"), x[:, 0])
    assert_same(load_array(gsig, "x.mat", "--array", "run.inner.z"), z)
    assert read_info(gsig, "x.mat", "--array", "run.x")["rate"] == 250
    assert "run.inner.z" in gsig.expect_error("convert", "x.mat")
    assert "--array run." in gsig.expect_error("convert", "x.mat", "--array", "run")
