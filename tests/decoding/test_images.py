import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from flawmap import ImageError
from flawmap.decoding.images import count_pages, read_image
from flawmap.sources.files import find_images
from tests.conftest import save


@pytest.mark.parametrize("name", ["a.png", "b.BMP", "été 钢.tif", "d.pgm"])
def test_lossless_files_give_their_pixels(tmp_path, flawed, name):
    assert np.array_equal(read_image(save(tmp_path / name, flawed.pixels())), flawed.pixels())


def test_colour_is_rgb_and_palette_and_alpha_are_resolved(tmp_path):
    red = np.full((9, 9, 3), (204, 0, 51), np.uint8)
    for mode in ("RGB", "RGBA", "P"):
        Image.fromarray(red).convert(mode).save(tmp_path / "a.png")
        assert np.array_equal(read_image(tmp_path / "a.png"), red)


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "<f4"])
def test_deep_tiff_keeps_its_values(tmp_path, dtype):
    pixels = np.arange(2000, 2100).reshape(10, 10).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", pixels, byteorder=dtype[0])
    assert np.array_equal(read_image(tmp_path / "a.tif"), pixels)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif", ".pgm"])
def test_a_cut_file_is_refused_by_name(tmp_path, flawed, suffix):
    whole = cv2.imencode(suffix, flawed.pixels())[1].tobytes()
    path = tmp_path / f"cut{suffix}"
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(ImageError, match=f"cut{suffix}: cannot be decoded"):
        read_image(path)


def test_pages_are_never_skipped(tmp_path):
    path = tmp_path / "stack.tif"
    with tifffile.TiffWriter(path) as writer:
        for level in range(3):
            writer.write(np.full((50, 50), level, np.uint8))
    assert [read_image(path, page)[0, 0] for page in (1, 2, 3)] == [0, 1, 2]
    with pytest.raises(ImageError, match="3 pages"):
        read_image(path)
    with tifffile.TiffFile(path) as tiff:
        last = tiff.pages[2].offset
    path.write_bytes(path.read_bytes()[:last])
    assert count_pages(path) == 3
    with pytest.raises(ImageError):
        read_image(path, 3)


def test_real_files_of_many_kinds_decode(data):
    listing = find_images([data / "formats"])
    failed = []
    for path in listing.images:
        try:
            read_image(path, 1)
        except ImageError:
            failed.append(path)
    assert len(listing.images) == 249
    assert len(failed) <= 4
