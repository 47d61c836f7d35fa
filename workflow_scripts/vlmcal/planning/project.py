"""A study with its data, its lock and its analyses: all that can be checked without a model."""

from collections.abc import Collection
from pathlib import Path

from vlmcal import registry
from vlmcal.data.formats.format import image_folder
from vlmcal.data.groups import shared_origins, with_origin
from vlmcal.data.memo import DigestMemo
from vlmcal.data.overlap import warn_of_overlap
from vlmcal.errors import InputError, bullets
from vlmcal.models.finder import PINS, ModelFinder
from vlmcal.models.precision import Precisions
from vlmcal.planning.datasets import DataPins, load_datasets
from vlmcal.planning.imports import load_imports
from vlmcal.planning.inputs import Models, naming, resolve_models
from vlmcal.planning.results import choose_results
from vlmcal.planning.tasks import resolve_tasks
from vlmcal.progress import say
from vlmcal.protocol.corrections import Corrections
from vlmcal.protocol.review import read_verdicts
from vlmcal.protocol.seal import History, seen_test_items
from vlmcal.protocol.standing import Protocol, is_sealed, locked_revisions, read_lock, too_early
from vlmcal.protocol.terms import VERSION, StudyTerms
from vlmcal.provenance.code import unfollowed_loads
from vlmcal.study.loading import data_roots
from vlmcal.study.schema import SET_BY_NAME, Study


class Project:
    def __init__(
        self,
        study: Study,
        file: Path,
        memo: DigestMemo,
        *,
        fetch: bool,
        asks_hub: bool = False,
        folder: Path | None = None,
        stand_ins: Collection[str] = (),
    ) -> None:
        """`folder` holds the study's results, and is by default where a plain run puts them.

        The data sets named in `stand_ins` are not read, and have placeholders for items.
        With `asks_hub`, data sets on the Hub are downloaded even without `fetch`, but not pinned.
        """
        folder = folder or Path("results", study.name)
        self.study, self.file = study, file
        with naming(file, "plugins"):
            _try_out_plugins(study)
        self.history = History(file, folder)
        self.lock = read_lock(study, file)
        self.sealed = is_sealed(study, self.lock)
        self.data_roots = data_roots(study, file.absolute().parent)
        self.pins = DataPins(folder / PINS, locked_revisions(self.lock), asks_hub=fetch or asks_hub)
        self.data = load_datasets(
            study, file, self.data_roots, memo, self.pins, fetch=fetch, stand_ins=stand_ins
        )
        items, paths, self.failed = self.data.items, self.data.paths, self.data.failed
        real = list(paths)
        from_photos = shared_origins({name: items[name] for name in real}, paths)
        self.file_origins = self._file_origins({name: paths[name] for name in from_photos})
        self.origins = from_photos | self.file_origins
        self.items = {name: with_origin(own, self.origins.get(name)) for name, own in items.items()}
        folders = {name: image_folder(study.spec_of(name), path) for name, path in paths.items()}
        if real:
            read = {name: self.items[name] for name in real}
            warn_of_overlap(read, folders, memo, study.duplicates.max_distance)
        skipping = {*self.data.skipped, *filter(self.failed.get, self.failed)}
        self.imports, standing_alone = load_imports(
            study, file, self.data_roots, self.items, skipping=skipping, stand_ins=stand_ins
        )
        self.all_items = self.items | standing_alone
        self.verdicts = read_verdicts(study, file)
        self.corrections = Corrections.of(study, file).summary
        if self.sealed and not any("test" in items["split"] for items in self.all_items.values()):
            raise InputError(f"{file}: there is no test split to seal. Set a data set's 'split'.")
        with naming(file, "heads.tasks"):
            self.tasks = resolve_tasks(study, self.items)
        with naming(file, "analyses"):
            self.results = choose_results(
                study, self.items, sealed=self.sealed, imports=self.imports
            )
        is_checked = "judge_check" in (*self.results.analyses, *self.results.deferred)
        if (self.corrections.overrides or self.corrections.checks) and not is_checked:
            say(f"warning: {self.corrections.folder} is not used: no answer goes to a judge.")

    @property
    def judges_open_items(self) -> bool:
        has_open = any("open" in items["kind"] for items in self.items.values())
        return has_open and bool(self.study.models) and not self.study.closed_only

    def resolve_models(self, finder: ModelFinder, precisions: Precisions) -> Models:
        """An import may need the judge, but never the embedder of the hallucination scores."""
        study, has_open = self.study, self.judges_open_items
        if not has_open and any(own.needs_judge for own in self.imports.values()):
            study, has_open = study.model_copy(update={"hallucination": []}), True
        return resolve_models(study, self.file, finder, precisions, has_open=has_open)

    def seen(self) -> list[str]:
        """A sentence for each time that test labels were scored before this study unsealed them."""
        at_unsealing = self.lock.unsealing.get("seen") if self.lock.unsealing else None
        early = too_early(self.lock, self.history.sightings())
        return at_unsealing or seen_test_items(self.study, self.all_items, early)

    def protocol(self, revisions: dict[str, str]) -> Protocol:
        revisions = revisions | self.data.revisions
        terms = StudyTerms.of(
            self.study, self.items, revisions, self.verdicts, self.imports, self.corrections
        )
        seen = self.seen() if self.sealed or self.lock.events else []
        return Protocol(self.lock, self.sealed, terms, seen)

    def _file_origins(self, paths: dict[str, Path]) -> dict[str, str]:
        """Under a first-version lock, groups begin with a file's name, and folds depend on it.

        That name is kept from the lock's later events or from the scores, so the file may move.
        """
        if not self.lock.events or VERSION in self.lock.events[0]["terms"]:
            return {}
        known = self.lock.events[-1].get("origins") or self.history.file_origins()
        return {name: known.get(name, path.name) for name, path in paths.items()}


def _try_out_plugins(study: Study) -> None:
    """A format is tried when its data is read, and a backend cannot be without loading a model."""
    for plugin in study.used_plugins:
        if places := unfollowed_loads(plugin):
            say(
                f"warning: the {plugin.kind} '{plugin.name}' loads code that vlmcal cannot follow, "
                f"so no rerun, lock or verify will notice an edit to it:{bullets(places)}\n"
                "Use an import statement, and change sys.path only at the top of the plug-in file."
            )
        if (kind := registry.KINDS[plugin.kind]) in SET_BY_NAME:
            with plugin.named_in_errors():
                kind.make(plugin.name, study.chosen(kind, [plugin.name])[plugin.name]).try_out(
                    study
                )
