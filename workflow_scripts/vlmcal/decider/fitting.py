"""Build a decider's folder from labelled photos."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vlmcal import registry
from vlmcal.atomic import replacing_folder
from vlmcal.decider import card, plot
from vlmcal.decider.candidates import (
    ENCODER,
    HEAD,
    JOIN,
    READOUT,
    Candidates,
    Examples,
    HeadFitter,
)
from vlmcal.decider.choosing import choose
from vlmcal.decider.dividing import divide
from vlmcal.decider.encoding import Encoder, find_encoder
from vlmcal.decider.encoding.head import fit_encoder_head
from vlmcal.decider.fit_options import FitOptions
from vlmcal.decider.fitted_photos import write_fitted
from vlmcal.decider.folder import DESCRIPTION, version_for, write_description
from vlmcal.decider.guard import faults_out_of_fold, fit_guard, save_guard
from vlmcal.decider.models import find_model
from vlmcal.decider.photo_groups import warning_of_days
from vlmcal.decider.photos import ANSWER, Photos
from vlmcal.decider.reader import Reader
from vlmcal.decider.readings import FEATURES, Asker, Readings
from vlmcal.decider.scorers import parts_read, save_scorer
from vlmcal.errors import InputError
from vlmcal.models.spec import ModelSpec
from vlmcal.progress import say
from vlmcal.stats.arrays import Floats, Mask
from vlmcal.strategies.readouts import Swap

DEFAULT = "default"  # as the name of an encoder


class Networks(NamedTuple):
    """What may read the photos: a model, an encoder, or both."""

    model: dict[str, Any] | None
    max_side: int
    encoder: str | None
    encoder_revision: str | None = None
    device: str = "auto"


def fit_decider(photos: Photos, networks: Networks, options: FitOptions, out: Path) -> str:
    """Write the decider's folder, and return its card."""
    sides = {task: divide(photos, task, options) for task in photos.labels}
    methods = _methods(networks, options)
    with replacing_folder(out, DESCRIPTION) as draft:
        reader = _reader(networks, options, both_orders=READOUT in methods)
        readings = reader.read_files(photos.files)
        methods = _usable(methods, readings)
        familiar = np.ones(len(photos.files), dtype=bool)
        if options.guard:
            fitting = np.any([side for side, _ in sides.values()], axis=0)
            familiar = _guard(photos, reader.guard_features(readings), readings, fitting, draft)
        scorers, tasks = {}, {}
        for task, label in photos.labels.items():
            classes = photos.classes or []
            examples = Examples(readings, label, photos.groups, photos.copies, len(classes))
            names: list[Any] = classes or [None if task == ANSWER else task]
            fitter = _encoder_head(reader.encoder, options, names) if reader.encoder else None
            candidates = Candidates(methods, options.seed, fitter)
            scorers[task], tasks[task] = choose(
                examples, candidates, options, sides[task], photos.fair, familiar
            )
        reader = _needed(reader, {part for own in scorers.values() for part in parts_read(own)})
        for task, scorer in scorers.items():
            save_scorer(scorer, draft / "tasks" / task, reader.setup)
        write_fitted(draft, photos)
        about = _description(reader, networks) | options.stored() | {"tasks": tasks}
        about |= {"classes": photos.classes} if photos.classes else {}
        write_description(draft, {"format_version": version_for(about)} | about)
        text = card.write_card(about, reader.asker.model if reader.asker else None)
        if not options.group_by and (warning := warning_of_days(photos.names, photos.groups)):
            text += f"\n{warning}\n"
        (draft / "card.md").write_text(text, encoding="utf-8")
        plot.draw_expectations(about, draft / "expectations")
    return text


def _methods(networks: Networks, options: FitOptions) -> list[str]:
    """The candidates, but for the join, which depends on those that prove usable."""
    methods = [ENCODER] if networks.encoder else []
    if not networks.model:
        return methods
    backend = registry.backend[networks.model["backend"]]
    # The readout answers one question with yes or no, and so neither several tasks nor classes.
    needs_heads = options.classes or len(options.tasks) > 1
    if needs_heads and not backend.gives_hidden_states:
        what = "a server" if backend.is_served else "this backend"
        several = "classes" if options.classes else "tasks"
        raise InputError(f"several {several} need heads, and {what} gives no hidden states.")
    return methods + [READOUT] * (not needs_heads) + [HEAD] * backend.gives_hidden_states


def _usable(methods: list[str], readings: Readings) -> list[str]:
    """A head reads the hidden state, so it does not need the model to answer with a letter."""
    if READOUT in methods and (failed := int(np.isnan(readings.logit).sum())):
        fault = f"the model gave no probability, or almost none to the letters, for {failed} photos"
        if HEAD not in methods:
            raise InputError(f"{fault}. Turn its thinking off, or try --letter-prefix 'Answer:'.")
        say(f"warning: {fault}, so only a head is fitted")
        methods = [method for method in methods if method != READOUT]
    return [*methods, JOIN] if ENCODER in methods and len(methods) > 1 else methods


def _reader(networks: Networks, options: FitOptions, *, both_orders: bool) -> Reader:
    reader = Reader(None, both_orders=both_orders, with_looks=options.guard)
    if networks.encoder:
        name = None if networks.encoder == DEFAULT else networks.encoder
        reader.encoder = Encoder(find_encoder(name, networks.encoder_revision), networks.device)
    if networks.model:
        model = find_model(networks.model, networks.max_side)
        reader.asker = Asker(model, Swap.prompt, options.question)
    return reader


def _needed(reader: Reader, parts: set[str]) -> Reader:
    """A model that lost to the encoder is no part of the decider. The guard keeps the encoder."""
    asker = reader.asker if parts - {FEATURES} else None
    encoder = reader.encoder if FEATURES in parts or reader.with_looks else None
    return replace(reader, asker=asker, encoder=encoder)


def _encoder_head(encoder: Encoder, options: FitOptions, names: list[Any]) -> HeadFitter:
    priors = [encoder.prior(options.question, name) for name in names]
    return lambda features, label, groups, number: fit_encoder_head(
        encoder.spec, features, label, groups, priors[number]
    )


def _guard(photos: Photos, features: Floats, readings: Readings, fitting: Mask, out: Path) -> Mask:
    """Save the guard, and say which photos are familiar to one that has not seen them."""
    names = (np.array(own)[fitting].tolist() for own in (photos.groups, photos.copies))
    known = (features[fitting], readings.looks[fitting], *names)
    save_guard(guard := fit_guard(*known), out)
    familiar = np.ones(len(fitting), dtype=bool)
    familiar[fitting] = [fault is None for fault in faults_out_of_fold(*known)]
    if not fitting.all():
        faults = guard.faults(features[~fitting], readings.looks[~fitting])
        familiar[~fitting] = [fault is None for fault in faults]
    return familiar


def _description(reader: Reader, networks: Networks) -> dict[str, Any]:
    about: dict[str, Any] = {"made": datetime.now(UTC).isoformat(timespec="seconds")}
    if reader.asker and networks.model:
        about |= {"prompt": reader.asker.prompt, "max_side": networks.max_side}
        about["model"] = _pinned(networks.model, reader.asker.model)
    if reader.encoder:
        about["encoder"] = reader.encoder.spec.stored()
    return about | ({"guard": True} if reader.with_looks else {})


def _pinned(given: dict[str, Any], found: ModelSpec) -> dict[str, Any]:
    """What finds the same model again. Consent and the device are for each user to give."""
    backend = registry.backend[found.backend]
    kept = {key: value for key, value in given.items() if key in ("revision", "server")}
    kept |= {"id": found.id, "backend": found.backend, "letter_prefix": found.letter_prefix}
    kept |= {"image_splitting": found.image_splitting, "release": found.release}
    kept |= {"revision": found.revision} if backend.has_files else {}
    return kept | ({"dtype": found.dtype} if backend.chooses_precision else {})
