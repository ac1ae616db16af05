import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from skinseg_d2.photo.read import find_photos, photo_size, read_photo
from skinseg_d2.utils.errors import InputError

PIXELS = np.zeros((64, 96, 3), np.uint8)
PIXELS[:32, :48], PIXELS[:32, 48:] = (200, 60, 50), (230, 180, 150)
PIXELS[32:, :48], PIXELS[32:, 48:] = (90, 60, 40), (20, 120, 200)
IMAGE = Image.fromarray(PIXELS)


def assert_alike(pixels, expected):
    assert pixels.dtype == np.uint8
    assert pixels.shape == expected.shape
    assert np.abs(pixels[8::16, 8::16].astype(int) - expected[8::16, 8::16]).max() <= 6


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "heic", "tiff", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied_once(tmp_path, suffix, orientation):
    image = IMAGE.copy()
    image.getexif()[274] = orientation
    path = tmp_path / f"a.{suffix}"
    image.save(path, exif=image.getexif().tobytes(), quality=95)
    expected = np.asarray(ImageOps.exif_transpose(image))
    photo = read_photo(path)
    assert_alike(photo.pixels, expected)
    assert photo.size == photo_size(path) == expected.shape[:2]


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.jpg", "CMYK"), ("a.png", "RGBA"), ("a.png", "P"), ("a.bmp", "RGB"), ("a.jpg", "L"), ("a.png", "LA")],
)
def test_every_mode_gives_the_same_colours(tmp_path, name, mode):
    (IMAGE.quantize(4) if mode == "P" else IMAGE.convert(mode)).save(tmp_path / name, quality=95)
    expected = np.asarray(IMAGE.convert("L").convert("RGB")) if mode[0] == "L" else PIXELS
    assert_alike(read_photo(tmp_path / name).pixels, expected)


def test_sixteen_bits_are_scaled_not_clipped(tmp_path):
    cv2.imwrite(str(tmp_path / "colour.png"), PIXELS[..., ::-1].astype(np.uint16) * 257)
    cv2.imwrite(str(tmp_path / "grey.png"), PIXELS[..., 0].astype(np.uint16) * 257)
    assert_alike(read_photo(tmp_path / "colour.png").pixels, PIXELS)
    assert_alike(read_photo(tmp_path / "grey.png").pixels, PIXELS[..., [0, 0, 0]])


def test_mpo_gives_its_first_picture(tmp_path):
    IMAGE.save(
        tmp_path / "a.jpg", "MPO", save_all=True, append_images=[Image.new("RGB", (32, 32))], quality=95
    )
    assert_alike(read_photo(tmp_path / "a.jpg").pixels, PIXELS)
    assert read_photo(tmp_path / "a.jpg", (32, 48)).pixels.shape == (32, 48, 3)


def test_erased_pixels_are_black(tmp_path):
    alpha = np.full((64, 96), 255, np.uint8)
    alpha[:32] = 0
    Image.fromarray(np.dstack([PIXELS, alpha])).save(tmp_path / "a.png")
    assert np.array_equal(read_photo(tmp_path / "a.png").pixels, PIXELS * (alpha[..., None] > 0))


@pytest.mark.parametrize("suffix", ["jpg", "png", "heic"])
def test_a_colour_profile_is_applied(tmp_path, suffix):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_is_blue = srgb.replace(b"rXYZ", b"swap").replace(b"bXYZ", b"rXYZ").replace(b"swap", b"bXYZ")
    Image.fromarray(PIXELS[..., ::-1]).save(tmp_path / f"a.{suffix}", icc_profile=red_is_blue, quality=95)
    assert_alike(read_photo(tmp_path / f"a.{suffix}").pixels, PIXELS)
    for profile in (srgb, b"not a profile"):
        IMAGE.save(tmp_path / "b.png", icc_profile=profile)
        assert np.array_equal(read_photo(tmp_path / "b.png").pixels, PIXELS)


@pytest.mark.parametrize(
    ("at_least", "decoded"),
    [((1, 1), (100, 50)), ((101, 50), (200, 100)), ((100, 101), (400, 200)), ((999, 9), (800, 400))],
)
def test_reduced_decoding_is_in_the_upright_frame(tmp_path, at_least, decoded):
    exif = Image.Exif()
    exif[274] = 6
    IMAGE.resize((800, 400)).save(tmp_path / "a.jpg", exif=exif)
    photo = read_photo(tmp_path / "a.jpg", at_least)
    assert (photo.pixels.shape[:2], photo.size) == (decoded, (800, 400))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "heic", "avif"])
@pytest.mark.parametrize("share", [0, 0.1, 0.8])
def test_a_truncated_photo_is_named(tmp_path, suffix, share):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match=f"cut.{suffix}"):
        read_photo(path, (8, 8))


@pytest.mark.parametrize(("height", "is_allowed"), [(12_240, True), (12_300, False), (90_000, False)])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_the_size_limit_needs_only_the_header(tmp_path, height, is_allowed):
    path = tmp_path / "huge.png"
    IMAGE.save(path)
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 16_320, height) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    if is_allowed:
        assert photo_size(path) == (height, 16_320)
    else:
        with pytest.raises(InputError, match="200 megapixels"):
            read_photo(path)


def test_names_are_unique_and_system_files_passed_over(tmp_path):
    photos = ["a/1.jpg", "a/1.png", "a/1~2.jpg", "a/sub/É.JPG", "b/1.JPG"]
    for name in [*photos, "a/._1.jpg", "a/.DS_Store", "a/Thumbs.db", "a/__MACOSX/1.jpg", "a/notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/sub/loop").symlink_to(tmp_path / "a")
    found = find_photos([tmp_path / name for name in ("b", "a", "a/1.png", "a/._1.jpg")])
    names = ["1.jpg", "1.png", "1~2.jpg", "sub/É.JPG", "1~3.JPG"]
    assert found == [(tmp_path / photo, name) for photo, name in zip(photos, names, strict=True)]
    with pytest.raises(InputError, match="no such file"):
        find_photos([tmp_path / "c"])


@pytest.mark.parametrize("suffix", ["gif", "jp2", "j2k"])
def test_gif_and_jpeg_2000_are_read_whole(tmp_path, suffix):
    IMAGE.save(tmp_path / f"a.{suffix}")
    ((path, _),) = find_photos([tmp_path])
    assert_alike(read_photo(path).pixels, PIXELS)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("a.NEF", {}, "RAW"),
        ("a.tif", {"tiffinfo": {50706: b"\1\4\0\0"}}, "RAW"),
        ("a.tif", {"tiffinfo": {254: 1}}, "only a thumbnail"),
        ("a.tif", {"save_all": True, "append_images": [IMAGE.resize((200, 100))]}, "several pictures"),
        (
            "a.gif",
            {"format": "GIF", "save_all": True, "append_images": [IMAGE.rotate(180)]},
            "several pictures",
        ),
        ("a.dcm", {}, "DICOM"),
    ],
)
def test_what_cannot_be_read_whole_is_listed_and_says_why(tmp_path, name, options, words):
    IMAGE.save(tmp_path / name, **{"format": "TIFF"} | options)
    ((path, _),) = find_photos([tmp_path])
    with pytest.raises(InputError, match=words):
        read_photo(path)


def test_dicom_files_without_a_suffix_are_listed(tmp_path):
    for name in ("IM0001", "1.2.840.5", "DICOMDIR"):
        (tmp_path / name).write_bytes(bytes(128) + b"DICM")
    (tmp_path / "README").write_text("Photos")
    assert [name for _, name in find_photos([tmp_path])] == ["1.2.840.5", "IM0001"]
    with pytest.raises(InputError, match="DICOM"):
        photo_size(tmp_path / "IM0001")


def test_a_tiff_with_a_smaller_second_picture_is_read(tmp_path):
    IMAGE.save(tmp_path / "a.tif", save_all=True, append_images=[IMAGE.resize((24, 16))])
    assert_alike(read_photo(tmp_path / "a.tif").pixels, PIXELS)
