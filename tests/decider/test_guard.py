"""The guard flags photos unlike the fitting ones, and seldom an ordinary one."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from vlmcal import load_image
from vlmcal.checksums import write_checked
from vlmcal.decider.guard import (
    FAULTS,
    MOST_PHOTOS,
    faults_out_of_fold,
    fit_guard,
    load_guard,
    save_guard,
)
from vlmcal.decider.looks import LOOKS, looks_of
from vlmcal.errors import InputError

SIDE, WIDTH = 320, 48


def street(number):
    """Shapes with sharp edges, in daylight."""
    rng = np.random.default_rng(number)
    image = Image.new("RGB", (SIDE, SIDE), tuple(rng.integers(70, 170, 3)))
    for _ in range(12):
        place, colour = tuple(rng.uniform(0, SIDE, 2)), tuple(rng.integers(0, 256, 3))
        ImageDraw.Draw(image).circle(place, rng.uniform(20, 60), colour)
    return image


def candled(number):
    """One glowing shape with a soft edge, in the dark."""
    rng = np.random.default_rng(number)
    image = Image.new("RGB", (SIDE, SIDE), (6, 3, 2))
    colour = (rng.integers(200, 256), rng.integers(60, 160), 20)
    ImageDraw.Draw(image).circle(tuple(rng.uniform(120, 200, 2)), rng.uniform(40, 70), colour)
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(1, 1.5)))


def noisy(pixels, sd=3):
    noise = np.random.default_rng(0).normal(0, sd, (SIDE, SIDE, 3))
    return Image.fromarray(np.clip(pixels + noise, 0, 255).astype(np.uint8))


def blurred(image):
    return noisy(np.asarray(image.filter(ImageFilter.GaussianBlur(6))), sd=2)


def shaken(image):
    return noisy(uniform_filter1d(np.asarray(image), 30, axis=0), sd=2)


def darkened(image):
    return noisy(np.asarray(image) * 0.25)


def looks(images):
    return np.array([looks_of(image) for image in images])


def names(count):
    return [str(number) for number in range(count)]


def guard_on(images):
    return fit_guard(np.empty((len(images), 0)), looks(images), names(len(images)))


def judged(guard, images):
    return guard.faults(np.empty((len(images), 0)), looks(images))


@pytest.fixture(scope="module")
def guards():
    return {draw: guard_on([draw(number) for number in range(20)]) for draw in (street, candled)}


@pytest.mark.parametrize("draw", [street, candled])
@pytest.mark.parametrize(
    ("change", "word"),
    [(lambda image: image, None), (blurred, "blur"), (shaken, "blur"), (darkened, "dark")],
)
def test_a_ruined_photo_is_named_even_among_dark_and_soft_ones(guards, draw, change, word):
    assert judged(guards[draw], [change(draw(number)) for number in range(20, 26)]) == [word] * 6


@pytest.mark.parametrize("draw", [street, candled])
def test_a_frame_of_any_one_colour_is_blank(guards, draw):
    colours = [(0, 0, 0), (255, 255, 255), (128, 128, 128), (20, 60, 220)]
    frames = [noisy(np.array(colour), sd) for colour in colours for sd in (0, 10)]
    frames.append(Image.new("L", (1, 1)))
    assert judged(guards[draw], frames) == ["blank"] * 9


def test_exposure_is_judged_against_the_fitting_photos(guards):
    night = darkened(darkened(street(30)))
    ImageDraw.Draw(night).circle((50, 50), 20, "white")
    washed_out = noisy(np.asarray(street(30)) * 3.5)
    assert judged(guards[street], [candled(30), night, washed_out]) == ["dark", "dark", "bright"]
    assert {look.fault for look in LOOKS.values()} | {"subject"} == set(FAULTS)


@pytest.mark.parametrize(("size", "quality"), [((2000, 1500), 95), ((240, 240), 95), (None, 25)])
def test_resolution_and_compression_hardly_move_the_looks(size, quality):
    for image in (street(0), candled(0)):
        image.resize(size or image.size).save(file := io.BytesIO(), "JPEG", quality=quality)
        assert looks_of(load_image(file.getvalue())) == pytest.approx(looks_of(image), abs=0.15)


def test_the_looks_that_stored_guards_rely_on_do_not_change():
    """The frame is black but for a band of level 200, which covers 40 of its 160 columns."""
    pixels = np.zeros((160, 160), dtype=np.uint8)
    pixels[:, 60:100] = 200
    found = dict(zip(LOOKS, looks_of(Image.fromarray(pixels)), strict=True))
    levels = [found[name] for name in ("dim_highlights", "dim_average", "pale_shadows")]
    assert levels == pytest.approx(-np.log([200 + 4, 50 + 4, 255 + 4]))
    assert found["softness"] == 0  # Nothing changes down the band, as if shaken that way.
    row = gaussian_filter1d(pixels[0].astype(float), 3)
    trend = np.polynomial.Polynomial.fit(range(160), row, 2)(np.arange(160))
    assert found["flatness"] == pytest.approx(-np.log(np.ptp(row - trend) + 0.5))


def test_strays_switch_no_look_off():
    blanks = [noisy(np.array(128), sd=0)] * 2
    strays = [*blanks, blurred(street(0)), blurred(street(1)), darkened(street(2))]
    guard = guard_on([street(number) for number in range(3, 25)] + strays)
    assert judged(guard, strays) == ["blank", "blank", "blur", "blur", "dark"]


class Subject:
    """Features that vary in a few directions of their own, with noise in all."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.centre, self.axes = self.rng.normal(size=WIDTH), self.rng.normal(size=(4, WIDTH))

    def photos(self, count):
        varied = self.rng.normal(0, 0.15, (count, 4)) @ self.axes
        return self.centre + varied + self.rng.normal(0, 0.2, (count, WIDTH))


def plain(features):
    return np.zeros((len(features), len(LOOKS)))


def fitted(features, groups=None, copies=None):
    return fit_guard(features, plain(features), groups or names(len(features)), copies)


def flagged(guard, features):
    return np.mean([fault is not None for fault in guard.faults(features, plain(features))])


@pytest.mark.parametrize("count", [20, 50, 300])
def test_another_subject_is_flagged_and_few_ordinary_photos(count):
    own, other = Subject(0), Subject(1).photos(30)
    guards = [fitted(own.photos(count)) for _ in range(40)]
    assert np.mean([flagged(guard, own.photos(100)) for guard in guards]) <= 0.05
    assert {fault for guard in guards for fault in guard.faults(other, plain(other))} == {"subject"}


@pytest.mark.parametrize(("count", "strays"), [(20, 1), (20, 2), (100, 5), (500, 5)])
def test_a_few_diagrams_do_not_make_diagrams_familiar(count, strays):
    own, diagrams = Subject(0), Subject(1)
    sets = [np.vstack([own.photos(count - strays), diagrams.photos(strays)]) for _ in range(20)]
    assert np.mean([flagged(fitted(seen), diagrams.photos(30)) for seen in sets]) >= 0.9


def test_a_small_kind_of_its_own_is_mostly_familiar():
    own, rare = Subject(0), Subject(1)
    guard = fitted(np.vstack([own.photos(285), rare.photos(15)]))
    assert flagged(guard, rare.photos(100)) <= 1 / 3
    assert flagged(guard, Subject(2).photos(30)) == 1


def test_a_minority_taken_at_night_is_not_flagged_as_a_whole():
    rng = np.random.default_rng(0)
    seen, new = rng.normal(0, 0.1, (2, 1000, len(LOOKS)))
    for own in (seen, new):
        own[:80, list(LOOKS).index("dim_average")] += 3
    faults = fit_guard(seen[:, :0], seen, names(1000)).faults(new[:, :0], new)
    assert 0 < faults.count("dark") <= 35


def test_copies_count_once():
    own = Subject(0)
    features, times = own.photos(30), [200] + [6] * 29
    copies = np.repeat(names(30), times).tolist()
    guard = fitted(np.repeat(features, times, axis=0), copies, copies)
    assert guard.limits == pytest.approx(fitted(features).limits, rel=1e-3)


def test_a_new_day_is_familiar_when_the_days_are_groups():
    own = Subject(0)

    def days(count):
        shifts = np.repeat(own.rng.normal(0, 0.4, (count, WIDTH)), 30, axis=0)
        return own.photos(30 * count) + shifts

    seen, groups, new = days(8), np.repeat(names(8), 30).tolist(), days(20)
    assert flagged(fitted(seen, groups), new) <= 0.1
    assert flagged(fitted(seen, groups), Subject(1).photos(30)) == 1
    assert flagged(fitted(seen), new) >= 0.75


@pytest.mark.parametrize("groups", [["day"] * 60, ["day"] * 58 + ["a", "b"]])
def test_one_large_group_still_gives_a_guard(groups):
    own = Subject(0)
    features = np.vstack([Subject(1).photos(1), own.photos(59)])
    assert flagged(fitted(features, groups), own.photos(200)) <= 0.05
    assert flagged(fitted(features, groups), Subject(1).photos(30)) == 1
    faults = faults_out_of_fold(features, plain(features), groups)
    assert faults[0] == "subject"
    assert faults.count(None) >= 54


def test_out_of_fold_a_group_does_not_vouch_for_itself():
    features = np.vstack([Subject(1).photos(20), Subject(0).photos(100)])
    faults = faults_out_of_fold(features, plain(features), ["odd"] * 20 + names(100))
    assert faults[:20] == ["subject"] * 20
    assert faults[20:].count(None) >= 95
    assert faults_out_of_fold(features, plain(features), names(120))[:20].count(None) >= 16


def test_huge_and_constant_columns_as_in_a_hidden_state_hide_nothing():
    own, rng = Subject(0), np.random.default_rng(0)

    def hidden(features):
        huge = rng.normal(1e5, 3000, (len(features), 2))
        return np.column_stack([features, huge, np.full(len(features), 7.0)])

    guard = fitted(hidden(own.photos(100)))
    assert flagged(guard, hidden(own.photos(200))) <= 0.05
    assert flagged(guard, hidden(Subject(1).photos(30))) == 1


@pytest.mark.parametrize("count", [1, 2, 6, 7, 40])
def test_constant_features_and_looks_flag_nothing(count):
    features = np.full((count, 8), 0.1)
    assert flagged(fitted(features), features.astype(np.float32)) == 0
    assert faults_out_of_fold(features, plain(features), names(count)) == [None] * count


def test_features_that_are_not_numbers_are_unfamiliar():
    assert flagged(fitted(Subject(0).photos(30)), np.full((1, WIDTH), np.nan)) == 1


def test_a_large_set_gives_a_small_guard_that_saves_exactly(tmp_path):
    own = Subject(0)
    save_guard(guard := fitted(own.photos(20_000)), tmp_path)
    assert (tmp_path / "guard.safetensors").stat().st_size < MOST_PHOTOS * WIDTH * 2 + 2000
    new, loaded = own.photos(1200), load_guard(tmp_path)
    assert loaded.limits == guard.limits
    assert (loaded.reference.distances(new) == guard.reference.distances(new)).all()
    assert flagged(loaded, new) <= 0.05


def test_a_guard_without_features_is_saved_too(guards, tmp_path):
    save_guard(guards[street], tmp_path)
    assert load_guard(tmp_path) == guards[street]


@pytest.mark.parametrize(
    ("change", "with_checksum", "message"),
    [
        (lambda own: own["limits"].update(subject=99), False, "guard.json has changed"),
        (lambda own: own.pop("checksum"), False, "guard.json has changed"),
        (lambda own: own.update(format_version=2), True, "newer vlmcal"),
        (lambda own: own["limits"].update(softness="x"), True, "limits.softness"),
        (lambda own: own["limits"].pop("subject"), True, "no readable guard"),
        (lambda own: own.update(arrays_sha256="0"), True, "guard.safetensors has changed"),
    ],
)
def test_a_changed_guard_is_refused(tmp_path, change, with_checksum, message):
    save_guard(fitted(Subject(0).photos(30)), tmp_path)
    change(content := json.loads((file := tmp_path / "guard.json").read_text()))
    file.write_text(json.dumps(content))
    if with_checksum:
        write_checked(file, {key: value for key, value in content.items() if key != "checksum"})
    with pytest.raises(InputError, match=message):
        load_guard(tmp_path)
