"""Check that a model's weights are here and whole, or that a run could download them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from vlmcal.data.memo import DigestMemo
from vlmcal.data.room import in_units
from vlmcal.doctor.findings import Check, Finding
from vlmcal.errors import InputError
from vlmcal.models import snapshots
from vlmcal.models.finder import ModelFinder, files_for, pin_key
from vlmcal.models.weights import Weights


class Sought(NamedTuple):
    """A model as the study names it."""

    name: str
    id: str
    revision: str | None
    purpose: str  # as `ModelFinder.find` takes it
    resolve: Callable[[ModelFinder], object]  # which raises what a run would raise
    has_files: bool = True


class Located(NamedTuple):
    finding: Finding
    folder: Path | None = None  # with its configuration at least
    is_usable: bool = False  # whether it can be loaded now


class WeightsCheck:
    """Only a model's small files are fetched, by commit, so no branch in the cache moves."""

    def __init__(
        self, study_folder: Path, store: Path, finder: ModelFinder, memo: DigestMemo
    ) -> None:
        """`finder` knows the study's pins, and fetches nothing."""
        self._study_folder, self._store, self._memo = study_folder, store, memo
        self._finder = finder

    def locate(self, model: Sought) -> Located:
        check = Check("weights" if model.has_files else "settings", model.name)
        try:
            return self._locate(model, check)
        except (InputError, OSError) as error:
            return Located(check.fault(error))

    def _locate(self, model: Sought, check: Check) -> Located:
        if not model.has_files:
            self._resolve(model, None)
            return Located(check.ok("it needs no weights here."), None, True)
        if folder := snapshots.local_folder(model.id, self._study_folder):
            self._resolve(model, None)
            return Located(check.ok(f"they are in {folder}."), folder, True)

        pinned = self._finder.pinned(model.id, model.revision)
        revision = pinned or model.revision
        cached, listing = snapshots.cached_snapshot(model.id, revision), None
        if not (cached and pinned):
            try:
                listing = snapshots.list_on_hub(model.id, revision, files_for(model.purpose))
            except snapshots.HUB_ERRORS as error:
                if not cached:
                    raise InputError(
                        snapshots.why_not_downloaded(model.id, revision, error)
                    ) from None
        size = in_units(sum(listing.lacking.values())) if listing else ""
        if cached:
            self._resolve(model, cached.name)
            Weights(cached, cached.name, self._store)
            found = check.ok(f"they are in the cache, at {cached.name[:12]}.")
            if listing and listing.commit != cached.name:
                found = check.warning(
                    f"a run would download the Hub's newer commit ({size}), and the checks are of "
                    f"the cached one. To keep that, set 'revision: {cached.name}'."
                )
            return Located(found, cached, True)

        assert listing is not None
        self._resolve(model, listing.commit)
        if not listing.weights:
            raise InputError(f"'{model.id}' has no safetensors weights. Choose a model that has.")
        folder = snapshots.download(model.id, listing.commit, snapshots.DESCRIPTIONS)
        return Located(check.ok(f"the Hub offers them, and a run downloads {size}."), folder)

    def _resolve(self, model: Sought, commit: str | None) -> None:
        pins = {pin_key(model.id, model.revision): commit} if commit else {}
        model.resolve(ModelFinder(self._study_folder, None, pins, self._memo, fetch=True))
