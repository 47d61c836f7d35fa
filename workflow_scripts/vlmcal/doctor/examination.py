"""Make every check of a study in turn. A fault holds up only the checks that rest on it."""

import os
import shutil
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from vlmcal import registry
from vlmcal.data.datasets import locate_dataset
from vlmcal.data.memo import DigestMemo
from vlmcal.data.shards import folder_of
from vlmcal.doctor import scheduler
from vlmcal.doctor.disk import check_disks
from vlmcal.doctor.findings import Check, Finding
from vlmcal.doctor.launching import Attempt, NodeTrials, run_here
from vlmcal.doctor.trial import NO_WEIGHTS, PLAN, Subject, Trial
from vlmcal.doctor.weights import Located, Sought, WeightsCheck
from vlmcal.errors import InputError
from vlmcal.imports.files import find_files
from vlmcal.models.finder import PINS, ModelFinder, purpose_of
from vlmcal.models.hardware import weights_gb
from vlmcal.models.precision import Precisions
from vlmcal.models.snapshots import count_parameters
from vlmcal.models.spec import Loadable
from vlmcal.paths import for_shell
from vlmcal.planning import estimates
from vlmcal.planning.cluster import Cluster, gpus_of, sbatch_arguments
from vlmcal.planning.making import make_plan
from vlmcal.planning.plan import Plan
from vlmcal.planning.project import Project
from vlmcal.planning.resources import Need, Resources, neural_need, request
from vlmcal.planning.stand_ins import awaited_datasets
from vlmcal.protocol.standing import locked_revisions, read_lock
from vlmcal.protocol.terms import EMBEDDER, JUDGE
from vlmcal.site import MEMO, store_of
from vlmcal.study.methods import JUDGE_MODELS
from vlmcal.study.model import Server
from vlmcal.study.schema import Study

UNUSABLE = "vlmcal/unusable"  # stands for a model that cannot be found, so that planning goes on
LIGHT = Need(memory_gb=4, minutes=1)  # of a trial that loads no large model


@dataclass(frozen=True)
class Options:
    """How the study would be run, and what the doctor may do."""

    minutes: float  # for which a trial is awaited
    download: bool = False
    cluster: Cluster | None = None
    attempts: int = 1  # of each job
    latency: float = 0  # the seconds that the shared file system may take to show a file
    alone: set[str] = field(default_factory=set)  # as `Plan.with_loads` takes it


class Examination:
    def __init__(self, study: Study, file: Path, folder: Path, options: Options) -> None:
        self._study, self._file, self._folder, self._options = study, file, folder, options
        self._store = store_of(folder.parent)
        self._memo, self._lock = DigestMemo(self._store / MEMO), read_lock(study, file)
        self._awaited: list[str] = []
        self._attempts: list[Attempt] = []
        self._found: list[Finding] = []

    @property
    def findings(self) -> list[Finding]:
        """All so far, and so also after an interruption."""
        tried = (finding for attempt in self._attempts for finding in attempt.findings())
        return list(dict.fromkeys([*self._found, *tried]))

    def run(self) -> None:
        if self._options.download:
            self._found.append(self._download())
        self._found += self._check_keys()
        plan = self._plan()
        located = self._locate(plan)
        self._found += (own.finding for own in located.values())
        if plan is None:
            for name in ("disk", "driver", "packages", "memory", "request", "slurm"):
                if name != "slurm" or self._options.cluster:
                    self._found.append(Check(name, "all").not_made("the study cannot be planned."))
            return
        pending = estimates.pending_downloads(self._without_unusable(plan))
        resources = Resources(plan, listed=estimates.sizes_on_the_hub(pending))
        places = estimates.disk_needs(plan, resources.workload, pending)
        unknown = self._unknown_needs(plan, pending)
        if any(own.finding.status == "warning" for own in located.values()):
            unknown["model cache"] = "the newer commits are not counted"
        self._found += check_disks(places, unknown)
        subjects = list(self._subjects(plan, resources, located, pending))
        if cluster := self._options.cluster:
            self._try_on_nodes(plan, resources, subjects, places, cluster)
        else:
            self._try_here(plan, [subject for subject, _ in subjects])

    def _finder(self, *, fetch: bool) -> ModelFinder:
        pins, locked = self._folder / PINS, locked_revisions(self._lock)
        return ModelFinder(self._file.parent, pins, locked, self._memo, fetch=fetch)

    def _download(self) -> Finding:
        """As a run begins: it pins the models too, so that the run uses those that were tried."""
        check, study, file = Check("download", "data and models"), self._study, self._file
        try:
            project = Project(study, file, self._memo, fetch=True, folder=self._folder)
            finder = self._finder(fetch=True)
            project.resolve_models(finder, Precisions(self._store))
            finder.download_weights()
        except (InputError, OSError) as error:
            return check.fault(error)
        return check.ok("all are here.")

    def _check_keys(self) -> Iterator[Finding]:
        """Many servers need no key, so one under the usual name is left to the request."""
        for name, model in self._study.all_models.items():
            if registry.backend[model.backend].is_served:
                check, variable = Check("key", name), (model.server or Server()).api_key_env
                if os.environ.get(variable, "").strip():
                    yield check.ok(f"${variable} is set.")
                elif variable != Server().api_key_env:
                    yield check.fault(f"${variable} is not set. Export it where you start the run.")

    def _plan(self) -> Plan | None:
        """A plan with placeholders for whatever is missing or wrong, if need be."""
        study, check = self._with_findable_models(), Check("study", self._study.name)
        awaited = self._awaited = awaited_datasets(study, self._file)
        make = partial(make_plan, study, self._file, self._folder, cluster=self._options.cluster)
        is_whole = not awaited and study == self._study
        try:
            plan = make(stand_ins=None if is_whole else awaited)
        except (InputError, OSError) as error:
            self._found.append(check.fault(error))
            with suppress(InputError, OSError):
                return make(stand_ins=list(study.datasets)).with_loads(self._options.alone)
            return None
        for name in study.datasets:
            data = Check("data", name)
            self._found.append(
                data.not_made("it is not here. A run downloads it, and so does --download.")
                if name in awaited
                else data.ok(f"its {plan.items[name]['image_id'].n_unique()} images can be read.")
            )
        for name, summary in plan.imports.items():
            imported = Check("import", name)
            self._found += [imported.warning(f"{warning}.") for warning in summary.warnings] or [
                imported.ok(f"its {sum(run.items for run in summary.runs)} answers can be read.")
            ]
        if plan.protocol.sealed and not self._lock.events:
            command = f"vlmcal protocol lock {for_shell(self._file)}"
            self._found.append(check.warning(f"no run starts until it is locked: {command}"))
        elif self._lock.events and not is_whole:
            self._found.append(check.not_made("it can be held to its lock only once all is here."))
        return plan.with_loads(self._options.alone)

    def _sought(self) -> Iterator[Sought]:
        study, judge = self._study, self._study.judge
        for name, model in study.all_models.items():
            resolve = partial(ModelFinder.resolve, model=model, max_side=study.images.max_side)
            has_files = registry.backend[model.backend].has_files
            yield Sought(name, model.id, model.revision, purpose_of(model), resolve, has_files)
        embedder = study.hallucination_scoring.embedder
        others = [(EMBEDDER, embedder.id, embedder.revision, "any")]
        if judge.kind != "exact":
            others.insert(
                0, (JUDGE, judge.id or JUDGE_MODELS[judge.kind], judge.revision, judge.kind)
            )
        for name, model_id, revision, purpose in others:
            find = partial(ModelFinder.find, model_id=model_id, revision=revision, purpose=purpose)
            yield Sought(name, model_id, revision, purpose, find)

    def _with_findable_models(self) -> Study:
        study, finder, lost = self._study, self._finder(fetch=False), set()
        for model in self._sought():
            try:
                model.resolve(finder)
            except (InputError, OSError):  # which the check of its weights reports
                lost.add(model.name)
        self._memo.save()
        unusable, scoring = {"id": UNUSABLE}, study.hallucination_scoring
        changes: dict[str, object] = {
            key: {n: m.model_copy(update=unusable) if n in lost else m for n, m in models.items()}
            for key, models in (("models", study.models), ("assistants", study.assistants))
        }
        if JUDGE in lost:
            changes["judge"] = study.judge.model_copy(update=unusable)
        if EMBEDDER in lost:
            embedder = {"embedder": scoring.embedder.model_copy(update=unusable)}
            changes["hallucination_scoring"] = scoring.model_copy(update=embedder)
        return study.model_copy(update=changes) if lost else study

    def _locate(self, plan: Plan | None) -> dict[str, Located]:
        used = plan.models.revisions if plan else self._study.all_models
        sought = [model for model in self._sought() if model.name in used]
        weights = WeightsCheck(
            self._file.parent, self._store, self._finder(fetch=False), self._memo
        )
        with disable_progress_bars(), ThreadPoolExecutor(8) as pool:
            located = pool.map(weights.locate, sought)
            return {model.name: own for model, own in zip(sought, located, strict=True)}

    def _without_unusable(self, plan: Plan) -> Plan:
        models = plan.models
        judge, embedder = (
            m if m and m.id != UNUSABLE else None for m in (models.judge, models.embedder)
        )
        vision = {name: spec for name, spec in models.vision.items() if spec.id != UNUSABLE}
        usable = replace(models, vision=vision, judge=judge, embedder=embedder)  # type: ignore[arg-type]
        return plan.model_copy(update={"models": usable, "stand_ins": self._awaited})

    def _unknown_needs(self, plan: Plan, pending: list[estimates.Pending]) -> dict[str, str]:
        unknown = {
            place: f"the size of {own.name} is not known"
            for own in pending
            for place in ["data" if own.kind == "data" else "model cache"]
            if own.size is None
        }
        if plan.stand_ins != self._awaited:
            unknown |= dict.fromkeys(["store", "results"], "the data could not be counted")
        return unknown

    def _subjects(
        self,
        plan: Plan,
        resources: Resources,
        located: dict[str, Located],
        pending: list[estimates.Pending],
    ) -> Iterator[tuple[Subject, Need]]:
        """Each model, with what a job needs to load it."""
        listed = estimates.sizes_on_the_hub(pending)
        for name, found in located.items():
            model, spec = self._study.all_models.get(name), plan.models.vision.get(name)
            loaded: Loadable | None = plan.models.judge if name == JUDGE else spec
            size: float | None = 0
            need = LIGHT
            if loaded and (spec is None or spec.has_files):
                stated = model.size if model else None
                billions = resources.billions(loaded, stated)
                counted = count_parameters(loaded.id, loaded.revision, self._file.parent)
                is_known = counted or stated or loaded.id in listed
                size = weights_gb(billions, loaded.dtype) if is_known else None
                extra = registry.backend[spec.backend].extra_memory_gb if spec else 0
                need = neural_need(loaded, billions, LIGHT.minutes, LIGHT.memory_gb + extra)
                need = need._replace(spreads=not (spec and spec.release))
            reason = "it has another fault." if found.finding.status == "fault" else NO_WEIGHTS
            subject = Subject(
                name=name,
                folder=found.folder,
                not_asked=None if found.is_usable else reason,
                weights_gb=size,
                wants_gpu=bool(need.gpu_gb),
                spreads=need.spreads,
            )
            yield subject, need

    def _try_here(self, plan: Plan, subjects: list[Subject]) -> None:
        light = [subject for subject in subjects if not _loads(subject)]
        groups = [light] * bool(light) + [[subject] for subject in subjects if _loads(subject)]
        trials = [(Trial(place="this machine", subjects=group), list[str]()) for group in groups]
        with ExitStack() as cleanup:
            if self._prepare(plan, trials, cleanup):
                run_here(self._attempts, self._options.minutes)

    def _try_on_nodes(
        self,
        plan: Plan,
        resources: Resources,
        subjects: list[tuple[Subject, Need]],
        places: list[estimates.Place],
        cluster: Cluster,
    ) -> None:
        """A job for each model that is here. The others share one for each number of GPUs."""
        submissions = scheduler.Submissions(cluster, self._options.attempts)
        needs = scheduler.needs_of_jobs(plan, resources)
        for name, own in needs.items():
            self._found += submissions.check(name, own)

        groups: dict[str | int, list[tuple[Subject, Need]]] = defaultdict(list, {0: []})
        for subject, need in subjects:
            size = subject.weights_gb
            if size and (fault := scheduler.why_no_node_fits(need, size, cluster)):
                self._found.append(Check("memory", subject.name).fault(fault))
                subject.not_asked, subject.weights_gb = "it fits no node.", 0
            elif size and (doubt := scheduler.why_memory_may_not_last(size, cluster)):
                self._found.append(Check("memory", subject.name).warning(doubt))
            memory = max(own.memory_gb for own in [need, *needs.get(subject.name, ())])
            need = need._replace(memory_gb=memory if _loads(subject) else LIGHT.memory_gb)
            key = subject.name if _loads(subject) else gpus_of(request(need, cluster, 1))
            groups[key].append((subject, need))

        with ExitStack() as cleanup:
            witnesses, trials = _witnesses(plan, places, cleanup), []
            witnesses |= {f"files of {s.name}": s.folder for s, _ in subjects if s.folder}
            for group in groups.values():
                need = max((need for _, need in group), default=LIGHT)
                asked = request(need._replace(minutes=self._options.minutes), cluster, 1)
                trial = Trial(
                    place="a GPU node" if gpus_of(asked) else "a CPU node",
                    subjects=[subject for subject, _ in group],
                    holds_gpus=bool(gpus_of(asked)),
                    witnesses=witnesses,
                )
                words = sbatch_arguments(asked)
                if error := submissions.refusal(words):
                    reason = f"SLURM does not take its job ({error})."
                    self._found += (check.not_made(reason) for check in trial.checks())
                else:
                    trials.append((trial, words))
            if trials and self._prepare(plan, trials, cleanup):
                on_nodes = NodeTrials(self._options.minutes, self._options.latency)
                cleanup.callback(lambda: self._found.extend(on_nodes.findings))
                on_nodes.run(self._attempts)

    def _prepare(
        self, plan: Plan, trials: list[tuple[Trial, list[str]]], cleanup: ExitStack
    ) -> bool:
        """Write the trials' files. Their logs are kept only if something has gone wrong."""
        try:
            (logs := self._folder / "logs").mkdir(parents=True, exist_ok=True)
            scratch = Path(tempfile.mkdtemp(prefix="doctor-", dir=logs))
            cleanup.callback(self._tidy, scratch)
            (scratch / PLAN).write_text(plan.frozen(), encoding="utf-8")
            attempts = [
                Attempt(t, scratch / f"{n}.json", words) for n, (t, words) in enumerate(trials)
            ]
            for attempt in attempts:
                attempt.file.write_text(attempt.trial.model_dump_json(), encoding="utf-8")
        except OSError as error:
            reason = f"the doctor cannot write in {self._folder} ({error.strerror})."
            self._found += (c.not_made(reason) for trial, _ in trials for c in trial.checks())
            return False
        self._attempts = attempts
        return True

    def _tidy(self, scratch: Path) -> None:
        tried = [finding for attempt in self._attempts for finding in attempt.findings()]
        self._found, self._attempts = [*self._found, *tried], []
        if all(finding.status != "fault" for finding in tried):
            shutil.rmtree(scratch, ignore_errors=True)


def _loads(subject: Subject) -> bool:
    return subject.weights_gb != 0 and not subject.not_asked


def _witnesses(plan: Plan, places: list[estimates.Place], cleanup: ExitStack) -> dict[str, Path]:
    """A node may have a folder of its own under the same name, so each gets a hidden file."""
    witnesses = {}
    for name, folder, _, files in places:
        if name == "store" or (name != "results" and files):
            with suppress(OSError):  # which the check of its disk has reported
                folder.mkdir(parents=True, exist_ok=True)
                (mark := folder / f".doctor-{uuid.uuid4().hex}").touch()
                cleanup.callback(mark.unlink, missing_ok=True)
                witnesses[name] = mark
    for name in plan.study.datasets:
        with suppress(InputError):
            path = locate_dataset(plan.spec_of(name), plan.site.data_roots)
            witnesses[f"data set {name}"] = path if path.exists() else folder_of(path)
    for name, given in plan.study.imports.items():
        with suppress(InputError):
            witnesses[f"import {name}"] = find_files(given.outputs, plan.site.data_roots)[0].path
    return witnesses
