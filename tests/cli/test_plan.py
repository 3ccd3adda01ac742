"""The execution plan that -v prints, including its rewrites."""

import re

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cwt x.npy -o y.npz", ["none"]),
        ("cwt x.npy -o y.png", ["figure pixels"]),
        ("cwt x.npy -o y.npy", ["no residual"]),
        ("cwt x.npy then calc -e 2*a then icwt -o y.npy", ["none", "none", "none"]),
        ("cwt x.npy then convert --column coi -o y.npy", ["none", "none"]),
        ("cwt x.npy then ridges -o y.png", ["no residual", "figure background"]),
        ("regions x.npy --above 0", ["no label image"]),
        (
            "cwt x.npy then reduce --mean time -o y.npz",
            ["no residual, consumed on device", "sums over trials"],
        ),
        (
            "dwt x.npy --stationary then threshold --value 1 then idwt -o y.npy",
            ["deferred bands", "none", "none"],
        ),
        ("dwt x.npy --stationary then calc -e 2*a then idwt -o y.npy", ["none", "none", "none"]),
        ("reduce x.npy x.npy --mean file -o y.npy", ["reduction over files"]),
        ("cut x.npy --every 256 -o y{segment}.npy", ["segments to files"]),
    ],
)
def test_plan_names_rewrites_of_each_stage(gsig, tmp_path, command, expected):
    np.save(tmp_path / "x.npy", np.sin(np.arange(512) / 3))
    log = gsig(*command.split(), "-v").stderr
    assert re.findall(r"plan: \d+\. \w+;.* rewrites: (.*)", log) == expected


def test_plan_is_printed_before_input_is_read(gsig):
    log = gsig("conv", "absent.npy", "box:3", "then", "peaks", "-v", code=1).stderr
    assert re.findall(r"plan: (\d+\. \w+)", log) == ["1. conv", "2. peaks"]
    assert "take luma" in log
