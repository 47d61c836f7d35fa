"""AVIF, compressed DICOM, and padded CT with what is stored for it."""

import hashlib
import io
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.encaps import encapsulate, generate_frames

from project import items_of, write_table
from specs import spec_of
from vlmcal import load_image
from vlmcal.data import memo
from vlmcal.data.entries import Entry
from vlmcal.data.identifying import identify_images
from vlmcal.digests import digest, file_digest
from vlmcal.engine.prepared import PreparedImages
from vlmcal.engine.requests import Readout, Request, View

SAMPLES = Path(pydicom.__file__).parent / "data/test_files"
COMPRESSED = ["MR_small_jpeg_ls_lossless.dcm", "SC_rgb_jpeg_gdcm.dcm"]


def greys(path):
    return np.asarray(load_image(path))[0, :, 0].tolist()


def ct(path, pixels, padding=None, kind="MONOCHROME2", vr="SS", **tags):
    scan = pydicom.Dataset()
    scan.SOPClassUID = pydicom.uid.CTImageStorage
    scan.set_pixel_data(np.array([pixels], np.int16), kind, 16)
    scan.update({"RescaleSlope": 1, "RescaleIntercept": -1024} | tags)
    for name, value in zip(("Value", "RangeLimit"), padding or (), strict=False):
        scan.add_new(f"PixelPadding{name}", vr, value)
    scan.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("brand", [b"avif", b"mif1"])
def test_avif_is_read_by_content_and_comes_upright(tmp_path, brand):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (60, 20), "red").save(file := io.BytesIO(), "AVIF", exif=exif)
    (tmp_path / "a.jpg").write_bytes(file.getvalue()[:8] + brand + file.getvalue()[12:])
    image = load_image(tmp_path / "a.jpg")
    assert image.size == (20, 60)
    assert image.getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=3)
    with pytest.raises(ValueError, match="the photo: "):
        load_image(file.getvalue()[:-20])


@pytest.mark.parametrize(
    ("name", "plain"), [(COMPRESSED[0], "MR_small.dcm"), (COMPRESSED[1], "SC_rgb_rle.dcm")]
)
def test_lossless_dicom_equals_the_same_scan_stored_otherwise(name, plain):
    assert load_image(SAMPLES / name) == load_image(SAMPLES / plain)


@pytest.mark.parametrize("name", COMPRESSED)
def test_compressed_pixels_that_end_early_are_refused(tmp_path, name):
    scan = pydicom.dcmread(SAMPLES / name)
    frame = next(generate_frames(scan.PixelData, number_of_frames=1))
    scan.PixelData = encapsulate([frame[: len(frame) // 2]])
    scan.save_as(tmp_path / "cut")
    with pytest.raises(ValueError, match="cut short"):
        load_image(tmp_path / "cut")


def test_a_lossy_dicom_keeps_pillows_pixels_whatever_else_is_installed():
    file = SAMPLES / "SC_rgb_dcmtk_+eb+cy+np.dcm"
    ours, other = (
        pydicom.pixels.pixel_array(file, decoding_plugin=p) for p in ("pillow", "pylibjpeg")
    )
    assert not np.array_equal(ours, other)
    assert np.array_equal(load_image(file), ours)


@pytest.mark.parametrize(
    ("pixels", "tags", "expected"),
    [
        ([-2000, 0, 250, 1000], {"padding": [-2000]}, [0, 0, 64, 255]),
        ([-2000, 0, 250, 1000], {"padding": [63536], "vr": "US"}, [0, 0, 64, 255]),
        ([-2000, -1600, 0, 250, 1000], {"padding": [-2000, -1500]}, [0, 0, 0, 64, 255]),
        ([9000, 0, 250, 1000], {"padding": [9000]}, [0, 0, 64, 255]),
        ([9000, 0, 250, 1000], {"padding": [9000], "kind": "MONOCHROME1"}, [0, 255, 191, 0]),
        ([-2000, -2000], {"padding": [-2000]}, [0, 0]),
    ],
)
def test_the_tissue_of_a_padded_ct_spans_all_greys(tmp_path, pixels, tags, expected):
    assert greys(ct(tmp_path / "scan", pixels, **tags)) == expected


def test_only_a_scan_whose_pixels_depend_on_its_padding_is_stored_anew(tmp_path):
    pixels = [-2000, 0, 250, 1000]
    files = [
        ct(tmp_path / "padded", pixels, [-2000]),
        ct(tmp_path / "untagged", pixels),
        ct(tmp_path / "unused", pixels, [-3000]),
        ct(tmp_path / "windowed", pixels, [-2000], WindowCenter=-500, WindowWidth=1000),
    ]
    write_table(tmp_path / "t.csv", [(file.name, "Q?", "yes") for file in files])
    items, digests = items_of(tmp_path / "t.csv"), list(map(file_digest, files))
    assert items["image_id"].to_list() == [f"{digests[0]}-unpadded", *digests[1:]]
    assert items["group"].to_list() == digests
    assert items["item_id"].to_list() == [digest([own, "Q?", 1])[:16] for own in digests]

    stale = tmp_path / "store/images/v1-640" / digests[0][:2] / f"{digests[0]}.png"
    stale.parent.mkdir(parents=True)
    load_image(files[1]).save(stale)
    assert greys(stale) == [0, 170, 191, 255]
    images = PreparedImages(tmp_path / "store", 640)
    assert greys(images.prepare(files[0], items["image_id"][0])) == [0, 0, 64, 255]
    model = spec_of()
    old, new = (
        Request(View(i, 640), "Q?", Readout(())) for i in (digests[0], items["image_id"][0])
    )
    assert old.key(model) != new.key(model)


def test_a_remembered_digest_does_not_hide_the_padding(tmp_path, monkeypatch):
    monkeypatch.setattr(memo, "SETTLED_NANOSECONDS", -(10**12))
    file = ct(tmp_path / "scan", [-2000, 0, 1000], [-2000])
    expected = f"{hashlib.sha256(file.read_bytes()).hexdigest()}-unpadded"
    known = memo.DigestMemo(tmp_path / "memo.json")
    known.digest(file)
    for _ in range(2):
        known.save()
        known = memo.DigestMemo(tmp_path / "memo.json")
        ids, _ = identify_images([Entry("", "scan", "Q?", "yes")], tmp_path, known)
        assert ids == {"scan": expected}
