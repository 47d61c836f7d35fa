"""The default encoder and its head against a plain probe. Run with `make bench-decider`.

The probe is a logistic regression on SigLIP-base's standardised pooled output and token mean, with
C chosen by cross-validation. Both sides keep their features in the store, so a second run is quick.
"""

import os
import sys
import time
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import torch
from probe_tasks import CHOOSING, REPORTING, Task
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler
from transformers import SiglipImageProcessorPil, SiglipVisionModel

from vlmcal import load_image
from vlmcal.atomic import atomic
from vlmcal.data.images import MAX_SIDE
from vlmcal.decider.encoding import Encoder, find_encoder
from vlmcal.decider.encoding.head import fit_encoder_head
from vlmcal.decider.models import find_model, own_store
from vlmcal.decider.reader import Reader
from vlmcal.decider.readings import Asker
from vlmcal.digests import file_digest, seed_from
from vlmcal.models.snapshots import model_folder
from vlmcal.strategies.readouts import Swap

PROBE = find_encoder("google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed")
MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
LABELS, DRAWS, RESAMPLES, TIMED_PHOTOS = (20, 100, 300), 20, 2000, 5
POOL_SHARE = 0.6  # of the photos, from whose groups the labelled ones are drawn
CS = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0)


class Result(NamedTuple):
    """Mean AUROCs over the draws, and the difference between ours and the probe's, resampled."""

    probe: float
    probe_at_best_c: float  # the C that proves best on the held-out photos, which nobody can know
    without_text: float
    ours: float
    resampled: np.ndarray


@cache
def probe_network() -> tuple[SiglipImageProcessorPil, SiglipVisionModel]:
    folder = model_folder(PROBE.id, PROBE.revision, Path.cwd())
    return SiglipImageProcessorPil.from_pretrained(folder), SiglipVisionModel.from_pretrained(
        folder
    )


@torch.inference_mode()
def probe_features(photo: Path) -> np.ndarray:
    processor, network = probe_network()
    output = network(**processor(images=load_image(photo), return_tensors="pt"))
    return torch.cat([output.pooler_output[0], output.last_hidden_state[0].mean(0)]).numpy()


def stored_probe_features(photo: Path) -> np.ndarray:
    file = own_store() / "benchmark-probe" / f"{file_digest(photo)}.npy"
    if not file.exists():
        with atomic(file) as draft:
            np.save(draft, probe_features(photo))
    return np.load(file)


def probe_scores(known: np.ndarray, label: np.ndarray, unseen: np.ndarray) -> list[np.ndarray]:
    """The scores of the unseen photos for each C."""
    scaler = StandardScaler().fit(known)
    # The solution lies in the span of the labelled photos, where it is found many times faster.
    basis = np.linalg.qr(scaler.transform(known).T)[0]
    known, unseen = scaler.transform(known) @ basis, scaler.transform(unseen) @ basis
    solver = LogisticRegression(solver="newton-cholesky", warm_start=True)
    return [solver.set_params(C=c).fit(known, label).decision_function(unseen) for c in CS]


def chosen_c(features: np.ndarray, label: np.ndarray) -> int:
    folds = StratifiedKFold(min(5, *np.bincount(label.astype(int))), shuffle=True, random_state=0)
    held_out = np.empty((len(CS), len(label)))
    for fitted, scored in folds.split(features, label):
        held_out[:, scored] = probe_scores(features[fitted], label[fitted], features[scored])
    return int(np.argmin([log_loss(label, 1 / (1 + np.exp(-own))) for own in held_out]))


def draw(task: Task, labels: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Labelled photos from some groups, and all photos of the other groups.

    A draw is repeated until both sides have two photos of each answer.
    """
    _, group, sizes = np.unique(task.groups, return_inverse=True, return_counts=True)
    while True:
        order = random.permutation(len(sizes))
        last = np.searchsorted(sizes[order].cumsum(), max(labels, POOL_SHARE * len(group)))
        in_pool = np.isin(group, order[: last + 1])
        sides = random.choice(np.flatnonzero(in_pool), labels, False), np.flatnonzero(~in_pool)
        if all(2 <= task.label[side].sum() <= len(side) - 2 for side in sides):
            return sides


def weighted_auroc(label: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One AUROC for each column of the photos' weights."""
    yes, no = weights[label == 1], weights[label == 0]
    wins = (np.sign(score[label == 1, None] - score[label == 0]) + 1) / 2
    return (yes * (wins @ no)).sum(axis=0) / yes.sum(axis=0) / no.sum(axis=0)


@cache
def group_weights(name: str) -> np.ndarray:
    """A Bayesian bootstrap. Tasks on the same photos share their groups' weights."""
    return np.random.default_rng(seed_from(name)).exponential(size=RESAMPLES)


def compare(name: str, task: Task, encoder: Encoder) -> dict[int, Result]:
    ours = encoder.features_of({file_digest(file): file for file in task.files})
    assert len(ours) == len(task.files), "copies of one photo would have to share a group"
    plain = np.array([stored_probe_features(file) for file in task.files], dtype=float)
    weights = np.array([group_weights(group) for group in task.groups])
    prior, results = encoder.prior(task.question), {}
    for labels in (count for count in LABELS if count < len(task.files)):
        random, aurocs, differences = np.random.default_rng(seed_from(name, labels)), [], []
        for _ in range(DRAWS):
            known, unseen = draw(task, labels, random)
            label, truth = task.label[known], task.label[unseen]
            by_c = probe_scores(plain[known], label, plain[unseen])
            probe = by_c[chosen_c(plain[known], label)]
            bare, whole = (
                fit_encoder_head(encoder.spec, ours[known], label, task.groups[known], text)[
                    0
                ].logit(ours[unseen])
                for text in (None, prior)
            )
            aurocs.append([roc_auc_score(truth, own) for own in (probe, bare, whole, *by_c)])
            differences.append(
                weighted_auroc(truth, whole, weights[unseen])
                - weighted_auroc(truth, probe, weights[unseen])
            )
        probe, bare, whole, *by_c = np.mean(aurocs, axis=0)
        of_draws = random.exponential(size=(DRAWS, RESAMPLES))
        resampled = np.average(differences, axis=0, weights=of_draws)
        results[labels] = Result(probe, max(by_c), bare, whole, resampled)
    return results


def show(name: str, labels: int, result: Result) -> None:
    low, high = np.quantile(result.resampled, [0.025, 0.975])
    aurocs = " | ".join(f"{auroc:.3f}" for auroc in result[:-1])
    gain = f"{result.ours - result.probe:+.3f} ({low:+.3f}, {high:+.3f})"
    print(f"| {name} | {labels} | {aurocs} | {gain} |", flush=True)


def table(title: str, tasks: dict[str, Task], encoder: Encoder) -> Result:
    """Print a row for each task and number of labels, and return the mean at the most labels."""
    print(f"\n| {title} | Labels | Probe | At its best C | Ours without text | Ours | Gain |")
    print("|---|---:|---:|---:|---:|---:|---|")
    results = {name: compare(name, task, encoder) for name, task in tasks.items()}
    for labels in LABELS:
        rows = {name: own[labels] for name, own in results.items() if labels in own}
        mean = Result(*(np.mean(values, axis=0) for values in zip(*rows.values(), strict=True)))
        for name, result in (rows | {f"mean of {len(rows)}": mean}).items():
            show(name, labels, result)
    return mean


def cost_ratio(task: Task, encoder: Encoder) -> float:
    """The model is read as for a head, in one pass, and ours with the guard's measures too."""
    asker = Asker(find_model({"id": MODEL, "device": "cpu"}, MAX_SIDE), Swap.prompt, task.question)
    model, ours = Reader(asker), Reader(None, encoder, with_looks=True)
    sides = {
        "ours": lambda photo: ours.read(ours.prepare(photo)),
        "the probe": probe_features,
        f"{MODEL} in {asker.model.dtype}": lambda photo: model.read(model.prepare(photo)),
    }
    seconds = {name: [] for name in sides}
    for photo in task.files[: TIMED_PHOTOS + 1]:
        for name, read in sides.items():
            started = time.process_time()
            read(photo)
            seconds[name].append(time.process_time() - started)
    medians = {name: median(own[1:]) for name, own in seconds.items()}  # the first loads weights
    print(f"\nCPU seconds a photo, on {torch.get_num_threads()} threads:")
    for name, value in medians.items():
        print(f"  {name}: {value:.2f}")
    first, _, last = medians.values()
    return first / last


if __name__ == "__main__":
    if not os.environ.get("VLMCAL_DATA"):
        sys.exit("Set VLMCAL_DATA to the folder that holds car_damage, eggs, slake, vqa_med_2019.")
    data, default = Path(os.environ["VLMCAL_DATA"]).absolute(), Encoder(find_encoder(), "cpu")
    reporting = {name: read(data) for name, read in REPORTING.items()}
    mean = table("Reporting tasks", reporting, default)
    ratio = cost_ratio(reporting["cars: dent"], default)
    table("Choosing tasks", {name: read(data) for name, read in CHOOSING.items()}, default)
    gain = mean.ours - mean.probe
    targets = {
        f"mean gain at {LABELS[-1]} labels: {gain:+.3f} (at least 0": gain >= 0,
        f"cost against the model: {ratio:.3f} (at most 0.2": ratio <= 0.2,
    }
    for what, met in targets.items():
        print(f"{what}: {'met' if met else 'MISSED'})")
    sys.exit(not all(targets.values()))
