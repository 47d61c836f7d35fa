"""What `vlmcal label` saves in labels, and how long a person waits. Run `make bench-labelling`.

`savings` replays real labels through the product's order and picker, and `tuning` does that on the
tasks on which the picking rule was chosen. `speed` runs the command, with a browser.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from sklearn.metrics import roc_auc_score

from vlmcal.cli.label import RANDOM_SHARE
from vlmcal.data.folds import assign_folds
from vlmcal.data.memo import DigestMemo
from vlmcal.decider.encoding import Encoder, find_encoder
from vlmcal.decider.encoding.head import fit_encoder_head
from vlmcal.decider.labelling.order import Order
from vlmcal.decider.labelling.picking import pick
from vlmcal.decider.labelling.session import AHEAD
from vlmcal.decider.labelling.standing import assess
from vlmcal.decider.photos import read_photos

TASKS = {
    "savings": {
        "broken part": (
            "car_damage",
            "kirik-kayip",
            "Does this car have a broken or missing part?",
        ),
        "scratch": ("car_damage", "cizik", "Does this car have a scratch?"),
        "cracked glass": ("car_damage", "cam_catlagi", "Does this car have cracked glass?"),
        "airbag": ("car_damage", "airbag", "Has an airbag deployed?"),
        "dead egg": ("eggs", "Telur Mati", "Is this egg dead?"),
    },
    "tuning": {
        "dent": ("car_damage", "gocuk", "Does this car have a dent?"),
        "headlight": ("car_damage", "far_hasar", "Is a headlight damaged?"),
        "primer": ("car_damage", "astar", "Does this car show primer?"),
        "bonnet": ("car_damage", "kaput_hasar", "Is the bonnet damaged?"),
    },
}
COUNTS = np.array([10, 20, 30, 40, 50, 65, 80, 100, 125, 150, 200, 250])
BUDGETS, SHUFFLES = (100, 200), 3
LABELS_PER_FIT = 3  # to save time. The page fits again after each, where it can keep up
ENCODED_PER_LABEL = 3  # for a person who starts at once, while the encoder works behind the page
FOLDERS, PRESSES, SECONDS_PER_LABEL = (200, 20_000), 100, 0.7


def replay(spec, features, label, prior, pool, seed, encoded_per_label):
    """The photos in the order shown. As on the page, each was chosen before the last few labels."""
    order = Order({str(row): str(row) for row in pool}, seed, RANDOM_SHARE)
    shown = []
    while len(shown) < COUNTS[-1]:
        answered = shown[: max(0, len(shown) - AHEAD + 1)]
        steering = [int(name) for name in answered if not order.is_reserved(name)]
        encoded = order.others[: (encoded_per_label or len(pool)) * len(answered)]
        candidates = [int(name) for name in encoded if int(name) not in steering]
        if candidates and (len(shown) % LABELS_PER_FIT == 0 or not order.picks):
            rows = features[steering + candidates].astype(np.float32)
            chosen = pick(rows, (1 - label[steering]).astype(int), [prior], spec.summary_width)
            order.picks = [str(candidates[index]) for index in chosen]
        shown.append(order.next({*shown}, ()))
    return np.array(shown, dtype=int), np.array([*map(order.is_reserved, shown)])


def learning_curves(encoder, source, yes, question, seeds):
    """By arm, for each seed, the held-out AUROC at each of COUNTS and then the yeses among 100.

    Also the share of yes, and whether each interval that the page gave held that AUROC.
    """
    photos = read_photos([source], ["answer"], [yes], DigestMemo(), skip=False)
    features, prior = encoder.features_of(photos.files), encoder.prior(question)
    label, groups = photos.labels["answer"], np.array(photos.groups)

    def fit(features, label, groups, _=0):
        return fit_encoder_head(encoder.spec, features, label, groups, prior)

    def curve(shown, tested):
        found = []
        for rows in (shown[:count] for count in COUNTS):
            scores = features[tested] @ prior  # all there is until both answers have been seen
            if label[rows].std():
                head, _ = fit(features[rows], label[rows], groups[rows].tolist())
                scores = head.logit(features[tested])
            found.append(roc_auc_score(label[tested], scores))
        return [*found, label[shown[:100]].sum()]

    curves, covered = {"random order": [], "folder encoded": [], "encoding behind": []}, []
    for seed in range(seeds):
        tested = assign_folds(groups, 3, seed, label) == 0
        pool, random = np.flatnonzero(~tested), np.random.default_rng(seed)
        shuffled = [curve(random.permutation(pool), tested) for _ in range(SHUFFLES)]
        curves["random order"].append(np.mean(shuffled, axis=0))
        for arm, pace in (("folder encoded", None), ("encoding behind", ENCODED_PER_LABEL)):
            shown, is_random = replay(encoder.spec, features, label, prior, pool, seed, pace)
            curves[arm].append(own := curve(shown, tested))
        for budget in BUDGETS:
            rows = shown[:budget]
            labelled = features[rows], (1 - label[rows]).astype(int), groups[rows].tolist()
            if standing := assess(fit, *labelled, is_random[:budget], 0):
                _, low, high = standing.quality
                covered.append(low <= own[COUNTS.searchsorted(budget)] <= high)
    return {arm: np.array(own) for arm, own in curves.items()}, label.mean(), covered


def labels_to_match(ours, theirs, budget):
    """Where our mean curve first reaches the random order's at `budget`, by interpolation."""
    curve, goal = ours.mean(axis=0)[:-1], theirs.mean(axis=0)[:-1][budget == COUNTS].item()
    if not (reached := np.flatnonzero(curve >= goal)).size:
        return np.inf
    around = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return np.interp(goal, curve[around], COUNTS[around])


def savings(data, tasks, seeds):
    def words(labels):
        return f"{labels:.0f}" if np.isfinite(labels) else f"over {COUNTS[-1]}"

    encoder, resamples = (
        Encoder(find_encoder()),
        np.random.default_rng(0).choice(seeds, (999, seeds)),
    )
    for name, (source, yes, question) in tasks.items():
        curves, share, covered = learning_curves(encoder, data / source, yes, question, seeds)
        print(f"{name} ({share:.0%} yes), AUROC at {', '.join(map(str, COUNTS))} labels")
        print(
            f"  the page's interval held the held-out AUROC {sum(covered)} of {len(covered)} times"
        )
        theirs = curves["random order"]
        for arm, ours in curves.items():
            *aurocs, yeses = ours.mean(axis=0)
            print(f"  {arm:16}", *(f"{own:.3f}" for own in aurocs), f"{yeses:.0f} yeses in 100")
            for budget in BUDGETS if ours is not theirs else ():
                drawn = [labels_to_match(ours[own], theirs[own], budget) for own in resamples]
                low, high = np.percentile(drawn, [2.5, 97.5], method="nearest")
                print(
                    f"    matches {budget} random labels with "
                    f"{words(labels_to_match(ours, theirs, budget))} "
                    f"({words(low)} to {words(high)} over seeds)",
                    flush=True,
                )


# Milliseconds from a key until the frame that shows another photo.
PRESS = """() => new Promise((resolve) => {
    const shown = () => document.querySelector("#frame img");
    const [before, started] = [shown(), performance.now()];
    const look = () => shown() && shown() !== before
        ? resolve(performance.now() - started) : requestAnimationFrame(look);
    document.dispatchEvent(new KeyboardEvent("keydown", {key: Math.random() < 0.4 ? "y" : "n"}));
    requestAnimationFrame(look);
})"""


def waits(browser, scratch, cars, count):
    """The store is empty, so the encoder loads and works all the while."""
    (scratch / "photos").mkdir()
    for number in range(count):  # bytes after a JPEG's end make it another file
        content = cars[number % len(cars)] + str(number).encode()
        (scratch / "photos" / f"{number}.jpg").write_bytes(content)
    command = [Path(sys.executable).parent / "vlmcal", "label", "photos", "--port", "0"]
    command += ["--question", "Does this car have a scratch?", "--out", "labels.csv"]
    settings = {"cwd": scratch, "env": os.environ | {"VLMCAL_STORE": str(scratch / "store")}}
    page, started = browser.new_page(), time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **settings) as server:
        try:
            page.goto(
                next(filter(None, (re.search(r"http://[\d.:]+", s) for s in server.stdout)))[0]
            )
            page.wait_for_selector("#frame img")
            first, pressed, early = time.perf_counter() - started, [], 0
            for _ in range(PRESSES):
                time.sleep(SECONDS_PER_LABEL)
                early += "are encoded" not in page.text_content("#encoded")
                pressed.append(page.evaluate(PRESS))
            page.wait_for_selector(f"#count:has-text('{PRESSES} labelled')")
            encoded = page.text_content("#encoded")
        finally:
            page.close()
            server.terminate()
    median, most = np.percentile(pressed, [50, 95])
    print(
        f"{count:,} photos: the first after {first:.1f} s; the next after {median:.0f} ms (95%: "
        f"{most:.0f}, longest: {max(pressed):.0f}); {early} of {PRESSES} labels came before any "
        f"photo was encoded. At the end: {encoded}",
        flush=True,
    )
    return np.array([first, median])


def speed(data):
    cars, found = [file.read_bytes() for file in sorted(data.glob("car_damage/test/*.jpg"))], []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for count in FOLDERS:
            with tempfile.TemporaryDirectory() as scratch:
                found.append(waits(browser, Path(scratch), cars, count))
    first, following = found[1] / found[0]
    print(f"The large folder against the small: first photo {first:.2f}, next {following:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[*TASKS, "speed"])
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    if not os.environ.get("VLMCAL_DATA"):
        sys.exit("Set VLMCAL_DATA to the folder that holds car_damage and eggs.")
    folder = Path(os.environ["VLMCAL_DATA"]).absolute()
    for part in given.parts or ["savings", "speed"]:
        speed(folder) if part == "speed" else savings(folder, TASKS[part], given.seeds)
