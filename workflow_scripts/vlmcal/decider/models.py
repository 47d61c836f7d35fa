"""Find a decider's model, and the store that keeps its readings."""

import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from vlmcal import registry
from vlmcal.data.memo import DigestMemo
from vlmcal.engine.stored import records_folder
from vlmcal.errors import InputError, bullets
from vlmcal.models.finder import ModelFinder
from vlmcal.models.precision import Precisions
from vlmcal.models.snapshots import local_folder
from vlmcal.models.spec import ModelSpec
from vlmcal.paths import with_home
from vlmcal.site import MEMO
from vlmcal.study.model import Model
from vlmcal.study.section import describe_problem


def own_store() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "vlmcal"
    return with_home(os.environ.get("VLMCAL_STORE") or cache)


def find_model(given: dict[str, Any], max_side: int) -> ModelSpec:
    """The model with nothing on auto but its device. A commit on disk needs no network."""
    try:
        model = Model.model_validate(given)
    except ValidationError as error:
        raise InputError(
            f"the model's settings:{bullets([*map(describe_problem, error.errors())])}"
        ) from None
    if registry.backend[model.backend].has_files and (folder := local_folder(model.id, Path.cwd())):
        model = model.model_copy(update={"id": str(folder.resolve())})
    memo = DigestMemo(own_store() / MEMO)
    finder = ModelFinder(Path.cwd(), None, {}, memo, fetch=True)
    spec = finder.resolve(model, max_side)
    finder.download_weights()
    memo.save()
    return Precisions(own_store()).settle(spec, records_folder)
