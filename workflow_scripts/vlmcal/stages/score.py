"""Join grades, confidences and hallucination scores into `scores.parquet`."""

from pathlib import Path

import polars as pl

from vlmcal import registry
from vlmcal.imports.merging import merge_scores
from vlmcal.judging.corrections import with_overrides
from vlmcal.protocol import seen
from vlmcal.protocol.lock import Lock
from vlmcal.provenance.sidecar import now
from vlmcal.registry import Chosen, Registered
from vlmcal.scores.assembly import assemble_scores, read_shares, score_hallucination
from vlmcal.site import Site
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.study.slices import Slice, taken


class Settings(Slice):
    hallucination: Chosen = taken(
        lambda plan: plan.study.chosen(registry.score, plan.scores(lambda own: not own.is_fitted()))
    )
    order: dict[str, list[str]] = taken(lambda plan: plan.order)
    readouts: list[str] = taken(lambda plan: plan.strategies(lambda own: own.is_readout))

    def extensions(self) -> list[Registered]:
        return list(map(registry.score.entry, self.hallucination))


def run(job: Job, settings: Settings) -> None:
    frames = [_own_scores(job, settings)] if job.inputs["judged"] else []
    if job.inputs["imported"]:
        frames = [merge_scores([*frames, job.read("imported")], settings.order)]
    if job.inputs.get("overridden"):
        frames = [with_overrides(frames[0], job.read("overridden"))]
    record_as_seen(frames[0], Path.cwd(), job.site)
    job.write(frames[0])


def _own_scores(job: Job, settings: Settings) -> pl.DataFrame:
    first_draws = job.scan("answers").filter(pl.col("view") == 0, pl.col("draw") == 0).collect()
    clusters = job.read("clusters") if job.inputs["clusters"] else None
    hallucination = score_hallucination(clusters, first_draws, settings.hallucination)
    shares = read_shares(job.scan("answers"))
    return assemble_scores(
        job.read("judged"), first_draws, shares, hallucination, settings.order, settings.readouts
    )


def record_as_seen(scores: pl.DataFrame, results: Path, site: Site) -> None:
    """Record the labelled items first, so that no scores ever exist without their record."""
    folders = seen.record_folders(results, site.store, site.study_folder)
    if items := seen.unrecorded_items(scores, seen.read_sightings(folders[:1], strict=False)):
        unsealing = Lock.read(results / seen.KEPT_LOCK).unsealing
        allowed_by = unsealing["digest"] if unsealing else None
        seen.write_sightings([seen.Sighting(results.name, now(), allowed_by, items)], folders)


if __name__ == "__main__":
    main(run, Settings)
