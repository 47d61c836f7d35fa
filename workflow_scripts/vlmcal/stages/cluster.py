"""Cluster the greedy, clean and perturbed draws of each question."""

from vlmcal.engine.snapshots import model_folder
from vlmcal.engine.weights import Weights
from vlmcal.judging.embedding import cluster_draws, embed_with
from vlmcal.stages.job import Job
from vlmcal.stats.arrays import Floats


def run(job: Job) -> None:
    def embed(texts: list[str]) -> Floats:
        spec = job.settings["embedder"]
        folder = model_folder(spec["id"], spec["revision"], job.site.study_folder)
        with Weights(folder, spec["revision"], job.site.store).unchanged():
            return embed_with(folder, texts)

    answers = job.read("answers", without=("text", "tokens"))
    job.write(cluster_draws(answers, embed, job.settings["similarity"]))
