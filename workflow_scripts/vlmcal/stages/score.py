"""Join grades, confidences and hallucination scores into `scores.parquet`."""

from pathlib import Path

import polars as pl

from vlmcal.confidence.scores import assemble_scores, read_shares, score_hallucination, score_traces
from vlmcal.data import seen
from vlmcal.provenance.sidecar import now
from vlmcal.stages.job import Job
from vlmcal.stages.site import Site
from vlmcal.study.catalogue import SAMPLED_SCORES
from vlmcal.study.lock import Lock


def run(job: Job) -> None:
    names = job.settings["hallucination"]
    first_draws = job.scan("answers").filter(pl.col("view") == 0, pl.col("draw") == 0).collect()
    frames = score_traces(first_draws, names)
    if sampled := [name for name in names if name in SAMPLED_SCORES]:
        frames.insert(0, score_hallucination(job.read("clusters"), sampled, job.settings["alpha"]))
    shares = read_shares(job.scan("answers"))
    scores = assemble_scores(job.read("judged"), first_draws, shares, frames, job.settings["order"])
    record_as_seen(scores, Path.cwd(), job.site)
    job.write(scores)


def record_as_seen(scores: pl.DataFrame, results: Path, site: Site) -> None:
    """Called before the scores appear, so that none exist without their record."""
    folders = seen.record_folders(results, site.store, site.study_folder)
    if items := seen.unrecorded_items(scores, seen.read_sightings(folders[:1], strict=False)):
        unsealing = Lock.read(results / seen.KEPT_LOCK).unsealing
        allowed_by = unsealing["digest"] if unsealing else None
        seen.write_sightings([seen.Sighting(results.name, now(), allowed_by, items)], folders)
