"""Each stage's slice of the study, and the modules that it loads by name.

A stage reruns when its slice changes, so a slice holds all that the stage uses and no more.
"""

from typing import TYPE_CHECKING, Any

from vlmcal.data.datasets import items_digest
from vlmcal.digests import file_digest
from vlmcal.locations import PACKAGE, PUBLISHED
from vlmcal.study.analyses import ANALYSES, FIGURES, STATISTICS, TABLES
from vlmcal.study.catalogue import STRATEGIES

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan

Slice = tuple[dict[str, Any], list[str]]


def ingest(plan: "Plan", dataset: str) -> Slice:
    given = plan.study.datasets[dataset]
    settings = given.model_dump(exclude={"download"}) | {
        "seed": plan.study.seed if given.max_images else 0,
        "shards": plan.study.shards,
        "content": items_digest(plan.items[dataset]),
    }
    return settings, [f"vlmcal.data.formats.{given.format}"]


def preprocess(plan: "Plan", dataset: str, shard: str) -> Slice:
    given = plan.study.datasets[dataset]
    settings = {"format": given.format, "path": given.path, "max_side": plan.study.images.max_side}
    return settings, [f"vlmcal.data.formats.{given.format}"]


def ask(plan: "Plan", digest: str) -> Slice:
    settings = plan.model_job(digest).settings
    return settings, list(settings["roles"].values())


def parse(plan: "Plan", model: str, dataset: str) -> Slice:
    return {}, []


def judge(plan: "Plan") -> Slice:
    study = plan.study
    settings = {
        "judge": plan.models.judge,
        "clustering": study.judge.clustering,
        "strategies": study.strategies,
        "paraphrased": [s for s in study.strategies if STRATEGIES[s].rule == "readout"],
        "draws": _draws_used(plan),
    }
    return settings, []


def cluster(plan: "Plan") -> Slice:
    similarity = plan.study.hallucination_scoring.similarity
    return {"embedder": plan.models.embedder, "similarity": similarity}, []


def score(plan: "Plan") -> Slice:
    study = plan.study
    settings = {
        "hallucination": study.hallucination,
        "alpha": study.hallucination_scoring.alpha,
        "order": _order(plan),
    }
    return settings, []


def calibrate(plan: "Plan", model: str) -> Slice:
    return _analysis_settings(plan, ("methods", "bins", "folds", "hallucination", "seed")), []


def analyse(plan: "Plan", statistic: str) -> Slice:
    listed = STATISTICS[statistic]
    module = f"vlmcal.analyses.{listed.module}"
    return _analysis_settings(plan, listed.uses) | listed.options | {"module": module}, [module]


def views(plan: "Plan") -> Slice:
    settings, plug_ins = preprocess(plan, next(iter(plan.study.datasets)), "")
    return settings | plan.study.perturbation.model_dump(), plug_ins


def compared(plan: "Plan") -> dict[str, str]:
    """Our statistics that have published counterparts. Their ACE cuts through ties."""
    ending = "" if plan.study.metrics.ace_ties == "cut" else "_ties_cut"
    ours = {name: name + ending for name in ("overconfidence", "posthoc")}
    return ours | ({"hac_parameters": "hac_parameters"} if "hac" in plan.results.analyses else {})


def published(plan: "Plan") -> Slice:
    study = plan.study
    settings = {
        "ours": list(compared(plan)),
        "ids": {name: model.id for name, model in study.models.items()},
        "formats": {name: dataset.format for name, dataset in study.datasets.items()},
        "hallucination": study.hallucination[:1],
        "content": file_digest(PUBLISHED),
    }
    return settings, []


def table(plan: "Plan", table: str) -> Slice:
    listed = TABLES[table]
    module = f"vlmcal.reporting.tables.{listed.module}"
    return _analysis_settings(plan, listed.uses) | listed.options | {"module": module}, [module]


def figure(plan: "Plan", figure: str) -> Slice:
    listed = FIGURES[figure]
    module = f"vlmcal.reporting.figures.{listed.module}"
    settings = _analysis_settings(plan, ("models", *listed.uses))
    return settings | listed.options | {"module": module}, [module]


def report(plan: "Plan") -> Slice:
    study, results = plan.study, plan.results
    tables = {
        name: table(plan, name)[0] | {"source": TABLES[name].source} for name in results.tables
    }
    figures = {name: figure(plan, name)[0] for name in results.figures}
    settings = {
        "name": study.name,
        "note": study.note,
        "sections": [ANALYSES[name]._asdict() | {"name": name} for name in results.analyses],
        "skipped": results.skipped,
        "statistics": results.statistics,
        "tables": tables,
        "figures": figures,
        "models": {
            name: {key: model[key] for key in ("id", "revision", "dtype")}
            for name, model in plan.models.vision.items()
        },
        "judge": {key: plan.models.judge.get(key) for key in ("kind", "id", "revision")},
        "study": study.model_dump(
            include={"seed", "sampling", "images", "hallucination", "perturbation", "verbalized"}
            | {"calibration", "metrics", "bootstrap"}
        ),
        "template": file_digest(PACKAGE / "reporting" / "report.html.j2"),
    }
    return settings, [part["module"] for part in (*tables.values(), *figures.values())]


def _order(plan: "Plan") -> dict[str, list[str]]:
    study = plan.study
    return {"model": [*study.models], "dataset": [*study.datasets], "strategy": study.strategies}


def _draws_used(plan: "Plan") -> dict[str, int]:
    return {model: plan.study.sampling_of(model)["n"] for model in plan.study.models}


def _analysis_settings(plan: "Plan", names: tuple[str, ...]) -> dict[str, Any]:
    study = plan.study
    settings = study.metrics.model_dump() | {
        "seed": study.seed,
        "resamples": study.bootstrap.resamples,
        "methods": study.calibrators,
        "headline": study.calibration.headline,
        "folds": study.calibration.model_dump(include={"folds", "group_by"}),
        "hallucination": study.hallucination,
        "models": list(study.models),
        "order": _order(plan),
        "draws": _draws_used(plan),
        "sizes": {name: model.size for name, model in study.models.items()},
        "lineages": {name: model.lineage for name, model in study.models.items()},
    }
    return {name: settings[name] for name in names}
