"""Stages process an image's color channels and leave its alpha channel unchanged."""

import io

import numpy as np
import pytest
from helpers import assert_close
from PIL import Image

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 15, 4), np.uint8)
COMMANDS = [
    "calc -e 255-a",
    "conv -k sobel-x",
    "conv -k gauss:1 -k box:3",
    "deconv -k gauss:1",
    "normalize --zscore",
    "threshold --keep 0.5",
]


def run_on_image(gsig, pixels, command, device):
    Image.fromarray(pixels).save(gsig.directory / "in.png")
    return np.load(io.BytesIO(gsig(*command.split(), "in.png", "--device", device).stdout))["data"]


@pytest.mark.parametrize("line", COMMANDS)
def test_alpha_is_unchanged_and_has_no_effect_on_colors(gsig, device, line):
    actual = run_on_image(gsig, PIXELS, line, device)
    assert (actual[..., 3, :, :] == PIXELS[..., 3]).all()
    assert_close(actual[..., :3, :, :], run_on_image(gsig, PIXELS[..., :3], line, device), 1e-6)


def test_alpha_matches_convolution_output_extent(gsig, device):
    valid = run_on_image(gsig, PIXELS[..., 2:], "conv -k box:3 --mode valid", device)
    assert (valid[1] == PIXELS[1:-1, 1:-1, 3]).all()
    full = run_on_image(gsig, PIXELS[..., 2:], "conv -k box:3 --mode full", device)
    assert (full[1] == np.pad(PIXELS[..., 3], 1, "edge")).all()


@pytest.mark.parametrize("command", ["calc -e 255-a", "conv -k sobel-x", "normalize --zscore"])
def test_alpha_of_color_array_is_unchanged(run_on_array, device, command):
    actual = run_on_array(PIXELS, *command.split(), "--device", device)["data"]
    assert (actual[..., 3] == PIXELS[..., 3]).all()


def test_explicitly_selected_alpha_is_processed_as_data(gsig, device):
    actual = run_on_image(gsig, PIXELS, "calc -e 255-a --channel alpha", device)
    assert (actual == 255 - PIXELS[..., 3]).all()
