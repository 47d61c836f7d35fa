"""Build a decider's folder from labelled photos."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from vlmcal import registry
from vlmcal.atomic import replacing_folder
from vlmcal.data.hashed import load_hashed
from vlmcal.decider import card, plot
from vlmcal.decider.choosing import HEAD, READOUT, choose, divide
from vlmcal.decider.fit_options import FitOptions
from vlmcal.decider.folder import DESCRIPTION, version_for, write_description
from vlmcal.decider.models import find_model, own_store
from vlmcal.decider.photos import Photos
from vlmcal.decider.readings import Asker, Readings, readings_of
from vlmcal.decider.scorers import save_scorer
from vlmcal.engine.shard import ShardRun
from vlmcal.errors import InputError
from vlmcal.models.spec import ModelSpec
from vlmcal.progress import say
from vlmcal.strategies.readouts import Swap
from vlmcal.study.decisions import Gates


def fit_decider(
    photos: Photos,
    model: dict[str, Any],
    max_side: int,
    options: FitOptions,
    out: Path,
) -> str:
    """Write the decider's folder, and return its card."""
    sides = {
        task: divide(task, own, photos.groups, options, photos.deferred)
        for task, own in photos.labels.items()
    }
    shared, backend = len(sides) > 1, registry.backend[model["backend"]]
    if shared and not backend.gives_hidden_states:
        what = "a server" if backend.is_served else "this backend"
        raise InputError(f"several tasks need heads, and {what} gives no hidden states.")
    # The readout of a question that names several tasks answers none of them.
    methods = [HEAD] if shared else [READOUT, HEAD] if backend.gives_hidden_states else [READOUT]
    with replacing_folder(out, DESCRIPTION) as draft:
        asker = Asker(find_model(model, max_side), Swap.prompt, options.question)
        readings, tasks = _read(asker, photos, both_orders=READOUT in methods), {}
        methods = _usable(methods, readings)
        for task, label in photos.labels.items():
            scorer, tasks[task] = choose(
                readings, label, photos.groups, methods, options, sides[task]
            )
            save_scorer(scorer, draft / "tasks" / task, asker.setup)
        about = {
            "format_version": version_for(tasks),
            "made": datetime.now(UTC).isoformat(timespec="seconds"),
            "prompt": asker.prompt,
            "max_side": max_side,
            "model": _pinned(model, asker.model),
            **options.stored(),
            "tasks": tasks,
        }
        write_description(draft, about)
        (draft / "card.md").write_text(
            text := card.write_card(about, asker.model), encoding="utf-8"
        )
        plot.draw_expectations(about, draft / "expectations")
    return text


def _usable(methods: list[str], readings: Readings) -> list[str]:
    """A head reads the hidden state, so it does not need the model to answer with a letter."""
    failed = int(np.isnan(readings.logit).sum())
    if not failed or READOUT not in methods:
        return methods
    fault = f"the model gave no probability, or almost none to the letters, for {failed} photos"
    if HEAD not in methods:
        raise InputError(f"{fault}. Turn its thinking off, or try --letter-prefix 'Answer:'.")
    say(f"warning: {fault}, so only a head is fitted")
    return [HEAD]


def _pinned(given: dict[str, Any], found: ModelSpec) -> dict[str, Any]:
    """What finds the same model again. Consent and the device are for each user to give."""
    backend = registry.backend[found.backend]
    kept = {key: value for key, value in given.items() if key in ("revision", "server")}
    kept |= {"id": found.id, "backend": found.backend, "letter_prefix": found.letter_prefix}
    kept |= {"image_splitting": found.image_splitting, "release": found.release}
    kept |= {"revision": found.revision} if backend.has_files else {}
    return kept | ({"dtype": found.dtype} if backend.chooses_precision else {})


def _read(asker: Asker, photos: Photos, *, both_orders: bool) -> Readings:
    """Read the photos through the store, so that fitting again costs only the new photos."""
    side = asker.model.max_side
    run = ShardRun(
        asker.model, own_store(), lambda i: load_hashed(photos.files[i], i, side), Path.cwd(), None
    )
    asks = [ask for image in photos.files for ask in asker.asks(image, both_orders=both_orders)]
    outputs = run.answer(asks, "reading photos")
    readings = readings_of(outputs)
    mass = np.median(np.exp(outputs["option_logprobs"].to_list()).sum(axis=1))
    if both_orders and mass < Gates().option_mass:
        say(
            f"warning: the model puts only {mass:.0%} on the two letters. "
            "Try --letter-prefix 'Answer:'."
        )
    return readings
