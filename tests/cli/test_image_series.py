"""Files that hold several images, and images that span several files."""

import io

import numpy as np
import pytest
import tifffile
from helpers import assert_same, encode_image, encode_npy, load_array, read_info
from PIL import Image

FRAMES = [Image.new("RGB", (16, 16), (value,) * 3) for value in (10, 100, 190)]


def write_ome(path, pages, body, uuid="urn:uuid:0"):
    namespace = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    description = f'<OME xmlns="{namespace}" UUID="{uuid}">{body}</OME>'
    tifffile.imwrite(path, pages, photometric="minisblack", metadata=None, description=description)


def format_image(planes, channel_count=1, slice_count=3):
    sizes = f'SizeX="8" SizeY="8" SizeC="{channel_count}" SizeZ="{slice_count}" SizeT="1"'
    return f'<Image><Pixels DimensionOrder="XYCZT" Type="uint8" {sizes}>{planes}</Pixels></Image>'


def format_reference(file_index, attributes):
    uuid = f'<UUID FileName="{file_index}.ome.tif">urn:uuid:{file_index}</UUID>'
    return f"<TiffData {attributes}>{uuid}</TiffData>"


def make_stack(*shape):
    return np.random.default_rng(shape[0]).integers(0, 256, (*shape, 8, 8), np.uint8)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "PPM", "BMP"])
def test_concatenated_images_are_rejected(gsig, kind):
    stream = b"".join(encode_image(frame, kind) for frame in FRAMES)
    assert "several images" in gsig.expect_error("reduce", "--mean", "y,x", stdin=stream)


def test_concatenated_arrays_are_rejected(gsig):
    assert "after its array" in gsig.expect_error("info", stdin=2 * encode_npy(np.ones(4)))


@pytest.mark.parametrize(
    ("kind", "expected_error"), [("PNG", "3 frames"), ("MPO", "several images")]
)
def test_animation_is_rejected(gsig, kind, expected_error):
    data = encode_image(FRAMES[0], kind, save_all=True, append_images=FRAMES[1:])
    assert expected_error in gsig.expect_error("reduce", "--mean", "all", stdin=data)


def test_preview_after_photograph_is_ignored(gsig):
    data = encode_image(FRAMES[0], "MPO", save_all=True, append_images=[FRAMES[1].resize((8, 8))])
    assert_same(load_array(gsig, data), np.moveaxis(np.array(Image.open(io.BytesIO(data))), -1, 0))


def test_tiffdata_defines_plane_order(gsig, tmp_path):
    stack = make_stack(2, 3)
    order = [(1, 2), (0, 0), (0, 1), (1, 0), (0, 2), (1, 1)]
    planes = "".join(
        f'<TiffData IFD="{index}" FirstC="{channel}" FirstZ="{z}"/>'
        for index, (channel, z) in enumerate(order)
    )
    pages = np.array([stack[plane] for plane in order])
    write_ome(tmp_path / "in.ome.tif", pages, format_image(planes, channel_count=2))
    assert_same(load_array(gsig, "in.ome.tif"), stack)


def test_planes_in_other_files_are_rejected(gsig, tmp_path):
    stack = make_stack(3)
    planes = "".join(format_reference(z, f'FirstZ="{z}" IFD="0"') for z in range(3))
    write_ome(tmp_path / "0.ome.tif", stack[0], format_image(planes))
    assert "'1.ome.tif'" in gsig.expect_error("convert", "0.ome.tif")
    assert_same(load_array(gsig, "0.ome.tif", "--array", "pages"), stack[0])


def test_missing_planes_are_rejected(gsig, tmp_path):
    write_ome(tmp_path / "in.ome.tif", make_stack(3)[0], format_image("<TiffData/>"))
    assert "lacks some" in gsig.expect_error("convert", "in.ome.tif")


def test_binary_only_ome_file_yields_its_pages(gsig, tmp_path):
    plane = make_stack(3)[1]
    write_ome(tmp_path / "in.ome.tif", plane, '<BinaryOnly MetadataFile="0.ome.tif"/>')
    assert_same(load_array(gsig, "in.ome.tif"), plane)


def test_single_stage_position_file_yields_that_image(gsig, tmp_path):
    stack = make_stack(3)
    images = [format_image(format_reference(i, 'IFD="0" PlaneCount="3"')) for i in range(2)]
    write_ome(tmp_path / "1.ome.tif", stack, "".join(images), uuid="urn:uuid:1")
    assert_same(load_array(gsig, "1.ome.tif"), stack)


@pytest.mark.parametrize(
    ("name", "arrays"), [("in.ome.tif", ["Image0", "Image1"]), ("in.tif", ["0", "1"])]
)
@pytest.mark.parametrize("second", [make_stack(6), make_stack(7)[:, :5].astype("f4")])
def test_array_option_selects_series(gsig, tmp_path, name, arrays, second):
    stacks = [make_stack(5), second]
    with tifffile.TiffWriter(tmp_path / name) as writer:
        for stack in stacks:
            writer.write(stack, metadata={"axes": "ZYX"})
    assert f"({', '.join(arrays)}); choose one with --array" in gsig.expect_error("convert", name)
    listed = [(array["name"], tuple(array["shape"])) for array in read_info(gsig, name)["arrays"]]
    assert listed == [(array, stack.shape) for array, stack in zip(arrays, stacks, strict=True)]
    for index, stack in enumerate(stacks):
        assert_same(load_array(gsig, name, "--array", arrays[index]), stack)
        assert_same(load_array(gsig, name, "--array", index), stack)


def test_color_movie_is_written_as_rgb(gsig, tmp_path):
    movie = np.moveaxis(make_stack(5, 3), 1, -1)
    tifffile.imwrite(tmp_path / "in.tif", movie, photometric="rgb", metadata={"axes": "TYXS"})
    gsig("convert", "in.tif", "-o", "out.tif")
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert file.pages[4].photometric == tifffile.PHOTOMETRIC.RGB
        assert_same(file.asarray(), np.moveaxis(movie, -1, 1))
