"""Each stage's slice of the study, and the modules that it loads by name.

A stage reruns when its slice changes, so a slice holds all that the stage uses and no more.
"""

from typing import TYPE_CHECKING, Any

from vlmcal.calibration.setup import Setup
from vlmcal.digests import file_digest
from vlmcal.engine.backends import backend_module
from vlmcal.locations import PACKAGE, PUBLISHED
from vlmcal.planning.review import sheets_name
from vlmcal.planning.settings import analysis_settings, draws_used, order
from vlmcal.study.analyses import ANALYSES, FIGURES, STATISTICS, TABLES
from vlmcal.study.catalogue import STRATEGIES
from vlmcal.study.decision_analyses import PROBES

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan

Slice = tuple[dict[str, Any], list[str]]


def ingest(plan: "Plan", dataset: str) -> Slice:
    content = plan.contents[dataset]["asked"]
    settings = {"spec": plan.spec_of(dataset), "shards": plan.study.shards}
    return settings | {"content": content}, _formats(plan, dataset)


def duplicates(plan: "Plan") -> Slice:
    datasets = plan.study.datasets
    places = {"places": {dataset: _place(plan, dataset) for dataset in datasets}}
    return places | plan.study.duplicates.model_dump(), _formats(plan, *datasets)


def label(plan: "Plan", dataset: str) -> Slice:
    study, review = plan.study, None
    if study.review and dataset in study.review.datasets:  # by digest, which shows no test label
        sheets = sheets_name(study, plan.file)
        review = {"sheets": sheets, "verdicts": plan.verdicts}
    settings = {
        "spec": plan.spec_of(dataset),
        "content": plan.contents[dataset]["all"],
        "review": review,
        "sealed": plan.protocol.sealed,
    }
    return settings, _formats(plan, dataset)


def sheet(plan: "Plan", dataset: str) -> Slice:
    definition = plan.study.datasets[dataset].definition
    return {"place": _place(plan, dataset), "definition": definition}, _formats(plan, dataset)


def preprocess(plan: "Plan", dataset: str, shard: str) -> Slice:
    settings = {"place": _place(plan, dataset), "max_side": plan.study.images.max_side}
    return settings, _formats(plan, dataset)


def ask(plan: "Plan", digest: str) -> Slice:
    settings = plan.model_job(digest).settings
    return settings, [*settings["roles"].values(), backend_module(settings["model"])]


measure = ask


def gather(plan: "Plan", model: str) -> Slice:
    return {}, []


def states(plan: "Plan", model: str) -> Slice:
    return {}, []


def parse(plan: "Plan", model: str, dataset: str) -> Slice:
    return {}, []


def judge(plan: "Plan") -> Slice:
    study = plan.study
    settings = {
        "judge": plan.models.judge,
        "clustering": study.judge.clustering,
        "strategies": study.strategies,
        "paraphrased": [s for s in study.strategies if STRATEGIES[s].rule == "readout"],
        "draws": draws_used(plan),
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
        "order": order(plan),
    }
    return settings, []


def calibrate(plan: "Plan", model: str) -> Slice:
    return analysis_settings(plan, ("methods", "bins", "folds", "hac_scores", "seed")), []


def analyse(plan: "Plan", statistic: str) -> Slice:
    listed = STATISTICS[statistic]
    module = f"vlmcal.analyses.{listed.module}"
    sources = {name: len(plan.frames(name)) for name in plan.sources(statistic)}
    settings = analysis_settings(plan, listed.uses) | listed.options
    return settings | {"module": module, "sources": sources}, [module]


def features(plan: "Plan", model: str) -> Slice:
    return {"strategy": "swap" if "swap" in plan.study.strategies else "logit"}, []


def probe(plan: "Plan", probe: str, model: str) -> Slice:
    module = f"vlmcal.analyses.{PROBES[probe].module}"
    return analysis_settings(plan, PROBES[probe].uses) | {"module": module}, [module]


def fit_heads(plan: "Plan", model: str) -> Slice:
    spec = plan.models.vision[model]
    setup = Setup.of(spec, plan.study.prompts.swap)._asdict()
    settings = {"id": spec["id"], "setup": setup, "families": list(plan.tasks)}
    return settings | {"seed": plan.study.seed}, []


def apply_heads(plan: "Plan", model: str) -> Slice:
    return {"setup": fit_heads(plan, model)[0]["setup"], "tasks": plan.tasks}, []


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
        "hallucination": study.hac_scores,
        "content": file_digest(PUBLISHED),
    }
    return settings, []


def table(plan: "Plan", table: str) -> Slice:
    listed = TABLES[table]
    module = f"vlmcal.reporting.tables.{listed.module}"
    (owner,) = (name for name, analysis in ANALYSES.items() if table in analysis.tables)
    settings = analysis_settings(plan, listed.uses) | listed.options
    return settings | {"module": module, "standing": plan.protocol.standing(owner)}, [module]


def figure(plan: "Plan", figure: str) -> Slice:
    listed = FIGURES[figure]
    module = f"vlmcal.reporting.figures.{listed.module}"
    (owner,) = (name for name, analysis in ANALYSES.items() if figure in analysis.figures)
    settings = analysis_settings(plan, ("models", *listed.uses)) | listed.options
    return settings | {"module": module, "standing": plan.protocol.standing(owner)}, [module]


def report(plan: "Plan") -> Slice:
    study, results = plan.study, plan.results
    tables = {
        name: table(plan, name)[0] | {"source": TABLES[name].source} for name in results.tables
    }
    figures = {
        name: figure(plan, name)[0] | {"source": FIGURES[name].source} for name in results.figures
    }
    settings = {
        "name": study.name,
        "note": study.note,
        "sections": [
            {key: getattr(ANALYSES[name], key) for key in ("title", "figures", "tables")}
            | {"name": name, "standing": plan.protocol.standing(name)}
            for name in results.analyses
        ],
        "skipped": results.skipped,
        "deferred": results.deferred,
        "protocol": plan.protocol.summary(),
        "sources": {name: len(plan.frames(name)) for name in results.statistics},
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


def _place(plan: "Plan", dataset: str) -> dict[str, Any]:
    return plan.study.datasets[dataset].model_dump(include={"format", "path", "images"})


def _formats(plan: "Plan", *datasets: str) -> list[str]:
    return [f"vlmcal.data.formats.{plan.study.datasets[name].format}" for name in datasets]
