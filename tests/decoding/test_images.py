import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import flawmap
from flawmap import ImageError
from flawmap.decoding.images import count_pages, read_image
from flawmap.imaging.picture import as_pixels
from flawmap.sources.files import find_images
from flawmap.synthetic import Surface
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


def noise(channels, dtype):
    values = np.random.default_rng(0).uniform(0.1, 0.9, (40, 56, channels))
    return (values * (1 if dtype[0] == "f" else np.iinfo(dtype).max)).astype(dtype)


@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "tile": (16, 16)}, {"byteorder": ">"}])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_planar_and_inverted_tiff(tmp_path, dtype, options):
    colour, grey, path = noise(3, dtype), noise(1, dtype)[..., 0], tmp_path / "a.tif"
    tifffile.imwrite(path, colour.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", **options)
    assert np.array_equal(read_image(path), colour)
    tifffile.imwrite(path, grey, photometric="miniswhite", **options)
    assert np.array_equal(read_image(path), (1 if dtype == "f4" else np.iinfo(dtype).max) - grey)


def test_lzw_is_turned_over_too_and_refused_where_it_would_be_scrambled(tmp_path):
    grey, path = noise(1, "u2")[..., 0], tmp_path / "a.tif"
    cv2.imwrite(str(path), grey)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        assert tiff.pages[0].compression == tifffile.COMPRESSION.LZW
        tiff.pages[0].tags["PhotometricInterpretation"].overwrite(0)
    assert np.array_equal(read_image(path), 65535 - grey)
    cv2.imwrite(str(path), noise(3, "u2"))
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["PlanarConfiguration"].overwrite(2)
    with pytest.raises(ImageError, match=r"a.tif: this planar TIFF of 3 x 16 bits .* Deflate"):
        read_image(path)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_upright(tmp_path, name, orientation):
    image = Image.fromarray(noise(3, "u1"))
    image.getexif()[274] = orientation
    image.save(tmp_path / name, exif=image.getexif(), lossless=True)
    assert np.array_equal(read_image(tmp_path / name), ImageOps.exif_transpose(image))


def test_thumbnails_and_pyramid_levels_are_no_pages(tmp_path):
    first, second = noise(2, "u2").transpose(2, 0, 1)
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as writer:
        for pixels, kind in [(first[::8, ::8], 1), (first, 0), (first[::2, ::2], 1), (second, 0), (second[::4], 1)]:
            writer.write(pixels, subfiletype=kind)
    assert count_pages(path) == 2
    assert np.array_equal([read_image(path, 1), read_image(path, 2)], [first, second])


@pytest.mark.parametrize(
    "options",
    [{"imagej": True}, {"imagej": True, "truncate": True, "byteorder": ">"}, {"truncate": True}, {"volumetric": True}],
)
def test_every_plane_of_a_stack_is_a_page(tmp_path, options):
    planes, path = noise(5, "u2").transpose(2, 0, 1), tmp_path / "a.tif"
    tifffile.imwrite(path, planes, photometric="minisblack", **options)
    assert np.array_equal([read_image(path, page + 1) for page in range(count_pages(path))], planes)
    path.write_bytes(path.read_bytes()[:-6000])
    with pytest.raises(ImageError):
        read_image(path, count_pages(path))


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_an_animation_is_refused(tmp_path, name):
    first, second = map(Image.fromarray, noise(2, "u1").transpose(2, 0, 1))
    first.save(tmp_path / name, save_all=True, append_images=[second])
    with pytest.raises(ImageError, match=f"{name}: it is an animation"):
        read_image(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *((name, "RGBA", {}) for name in ("a.png", "a.tif")),
        ("a.gif", "P", {"transparency": 0}),
        *((name, "LA", {}) for name in ("a.png", "a.tif")),
        *(("a.tif", mode, {"compression": "tiff_lzw"}) for mode in ("RGBA", "LA")),
        *(("a.png", mode, {"transparency": 0}) for mode in ("L", "P", "I;16")),
        ("a.webp", "RGBA", {"lossless": True}),
    ],
)
def test_transparent_pixels_are_not_product(tmp_path, name, mode, options):
    pixels, seen = Surface().pit((50, 50), 6, -60).pixels(), np.ones((256, 256), bool)
    seen[100:160, 120:200] = False
    image = Image.fromarray(np.dstack([pixels * seen, seen * np.uint8(255)]))
    (image if "A" in mode else image.getchannel("L")).convert(mode).save(tmp_path / name, **options)
    result = flawmap.segment(tmp_path / name)
    assert np.array_equal(result.inspected, seen)
    assert np.array_equal(result.image[seen], pixels[seen])
    assert [defect.box for defect in result.defects] == [(50, 50, 56, 56)]


def test_a_jpeg_that_was_never_filled_in_is_refused(tmp_path, flawed):
    whole = save(tmp_path / "a.jpg", flawed.pixels()).read_bytes()
    (tmp_path / "padded.jpg").write_bytes(whole + bytes(999))
    assert np.array_equal(read_image(tmp_path / "padded.jpg"), read_image(tmp_path / "a.jpg"))
    (tmp_path / "a.jpg").write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    with pytest.raises(ImageError, match="never written whole"):
        read_image(tmp_path / "a.jpg")


def test_real_files_of_many_kinds_give_pillows_pixels(data):
    listing, failed, compared = find_images([data / "formats"]), [], 0
    for path in listing.images:
        try:
            pixels = as_pixels(read_image(path, 1))
        except ImageError:
            failed.append(path)
            continue
        if pixels.dtype == np.uint8 and "jp" not in path.name and path.parent.name != "bmpsuite_good":
            expected = as_pixels(np.array(Image.open(path).convert("RGB")))
            assert np.array_equal(pixels, expected), path
            compared += 1
    assert len(listing.images) == 249
    assert (len(failed) <= 4, compared > 120) == (True, True)
