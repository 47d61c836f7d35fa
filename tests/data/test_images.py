import struct
import sys

import numpy as np
import pillow_heif
import pydicom
import pytest
from PIL import Image, ImageOps

from project import noise_image
from vlmcal import load_image
from vlmcal.data.perturbations import PRESETS, perturb


def saved(tmp_path, image, name="image.png", **options):
    image.save(tmp_path / name, **options)
    return load_image(tmp_path / name)


@pytest.mark.parametrize("preset", PRESETS)
def test_exif_orientation_holds_in_clean_and_perturbed_views(tmp_path, preset):
    exif = Image.Exif()
    exif[0x0112] = 6
    image = saved(tmp_path, Image.new("RGB", (60, 20)), "turned.jpg", exif=exif)
    assert image.size == ImageOps.exif_transpose(image).size == (20, 60)
    views = [perturb(image, "id", view, preset) for view in range(1, 11)]
    assert all(view.height > 1.5 * view.width for view in views)


@pytest.mark.parametrize(
    ("size", "expected"), [((1280, 400), (640, 200)), ((30, 50), (30, 50)), ((1, 2000), (1, 640))]
)
def test_only_large_images_shrink(tmp_path, size, expected):
    image = saved(tmp_path, Image.new("L", size))
    assert (image.size, image.mode) == (expected, "RGB")
    assert load_image(tmp_path / "image.png", max_side=None).size == size
    with pytest.raises(ValueError, match="at least 1"):
        load_image(tmp_path / "image.png", max_side=0)


def test_sixteen_bit_greys_stay_distinct(tmp_path):
    bands = Image.fromarray(np.array([[0, 1000, 2000, 4000]], dtype=np.uint16))
    assert np.asarray(saved(tmp_path, bands))[0, :, 0].tolist() == [0, 64, 128, 255]


def test_cmyk_red_is_red(tmp_path):
    image = saved(tmp_path, Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "print.jpg")
    assert image.getpixel((4, 4)) == pytest.approx((255, 0, 0), abs=3)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_black_square_on_transparency_shows_on_white(tmp_path, mode):
    image = Image.new("RGBA", (8, 8), (0, 0, 0, 0))
    image.paste((0, 0, 0, 255), (2, 2, 6, 6))
    found = saved(tmp_path, image.convert(mode))
    assert (found.getpixel((0, 0)), found.getpixel((4, 4))) == ((255, 255, 255), (0, 0, 0))


def test_the_format_is_read_from_the_content(tmp_path):
    assert saved(tmp_path, Image.new("RGB", (3, 2)), "b.HEIC", format="JPEG").size == (3, 2)


@pytest.mark.parametrize(
    ("kept", "cause"), [(0, "not a JPEG"), (0.5, "unreadable"), (None, "no such")]
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, kept, cause):
    noise_image(tmp_path / "whole.png", 0)
    whole = (tmp_path / "whole.png").read_bytes()
    if kept is not None:
        (tmp_path / "bad.png").write_bytes(whole[: int(len(whole) * kept)])
    with pytest.raises(ValueError, match=f"bad.png: {cause}"):
        load_image(tmp_path / "bad.png")


@pytest.mark.parametrize("preset", PRESETS)
def test_views_are_seeded_by_image_and_number(preset):
    grey = Image.new("RGB", (32, 32), (128,) * 3)
    asked = [("a", 1), ("a", 1), ("a", 2), ("b", 1)]
    first, again, *others = (perturb(grey, *view, preset).tobytes() for view in asked)
    assert first == again
    assert first not in others


@pytest.mark.parametrize(("preset", "sd"), [("hedge", 0.092), ("vase", 0.110)])
def test_noise_has_the_strength_that_the_settings_imply(preset, sd):
    """At mid-grey: Gaussian 0.07 with shot noise 0.085 (vase), or 0.06 (hedge)."""
    grey = Image.new("RGB", (96, 96), (128,) * 3)
    views = [np.asarray(perturb(grey, "id", view, preset)) / 255 for view in range(1, 41)]
    middles = [v[len(v) // 2 - 20 : len(v) // 2 + 20, 30:66] for v in views]
    assert np.mean([middle.std() for middle in middles]) == pytest.approx(sd, abs=0.008)
    assert np.mean([middle.mean() for middle in middles]) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(tmp_path, kind, orientation):
    pillow_heif.register_heif_opener()
    upright = np.kron([[0, 50, 100], [150, 200, 250]], np.ones((32, 32))).astype(np.uint8)
    stored = [
        *[upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]],
        *[upright.T, np.rot90(upright), upright.T[::-1, ::-1], np.rot90(upright, -1)],
    ][orientation - 1]
    exif = Image.Exif()
    exif[0x0112] = orientation
    found = saved(
        tmp_path, Image.fromarray(stored).convert("RGB"), "a.jpg", format=kind, exif=exif.tobytes()
    )
    assert np.asarray(found)[16::32, 16::32, 0] == pytest.approx(
        upright[16::32, 16::32].astype(int), abs=6
    )


def dicom(path, pixels, kind="MONOCHROME2", bits=12, **tags):
    scan = pydicom.Dataset()
    scan.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    scan.set_pixel_data(np.array(pixels, np.uint16 if bits > 8 else np.uint8), kind, bits)
    scan.update(tags)
    scan.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize(
    ("pixels", "tags", "expected"),
    [
        ([0, 4095], {"kind": "MONOCHROME1"}, [255, 0]),
        ([100, 200, 500], {}, [0, 64, 255]),
        # In Hounsfield units -1024, -60, 140 and 976, under a window from -160 to 239.
        (
            [0, 482, 582, 1000],
            {
                "RescaleSlope": 2,
                "RescaleIntercept": -1024,
                "WindowCenter": [40, 0],
                "WindowWidth": [400, 1],
            },
            [0, 64, 192, 255],
        ),
        ([[9, 0, 0], [200, 0, 0]], {"kind": "RGB", "bits": 8}, [9, 200]),
    ],
)
def test_dicom_as_a_viewer_shows_it(tmp_path, pixels, tags, expected):
    assert (
        np.asarray(load_image(dicom(tmp_path / "scan", [pixels], **tags)))[0, :, 0].tolist()
        == expected
    )


def test_a_missing_extra_is_named_with_its_command(tmp_path, monkeypatch):
    pillow_heif.from_pillow(Image.new("RGB", (8, 8))).save(tmp_path / "a.jpg")
    dicom(tmp_path / "scan", [[0, 1]])
    for module, name, extra in (("pillow_heif", "a.jpg", "heic"), ("pydicom", "scan", "dicom")):
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(ValueError, match=rf"{name}: .*pip install '\.\[{extra}\]'"):
            load_image(tmp_path / name)


def test_what_lies_beyond_the_limits_or_holds_several_images_is_refused(tmp_path):
    small = Image.new("L", (2, 2))
    small.save(tmp_path / "pages.tif", save_all=True, append_images=[small])
    small.save(tmp_path / "huge.bmp")
    with (tmp_path / "huge.bmp").open("r+b") as file:
        file.seek(18)
        file.write((13_200).to_bytes(4, "little") * 2)
    with (tmp_path / "long.png").open("wb") as file:
        file.truncate(500_000_001)
    dicom(tmp_path / "frames", np.zeros((2, 2, 2)))
    causes = {
        "pages.tif": "several pages",
        "huge.bmp": "170,000,000 pixels",
        "long.png": "500 MB",
        "frames": "several frames",
    }
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
            load_image(tmp_path / name)


def test_a_malformed_tag_beside_the_orientation_does_no_harm(tmp_path):
    """XResolution, which should be a fraction, holds text."""
    tags = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x011A, 2, 4, b"abc")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    assert saved(tmp_path, Image.new("RGB", (60, 20)), "odd.jpg", exif=exif).size == (20, 60)
