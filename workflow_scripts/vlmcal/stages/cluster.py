"""Cluster the greedy, clean and perturbed draws of each question."""

from vlmcal.models.snapshots import model_folder
from vlmcal.models.spec import Pinned
from vlmcal.models.weights import Weights
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.stats.arrays import Floats
from vlmcal.study.slices import Slice, taken


class Settings(Slice):
    embedder: Pinned | None = taken(lambda plan: plan.models.embedder)
    similarity: float = taken(lambda plan: plan.study.hallucination_scoring.similarity)


def run(job: Job, settings: Settings) -> None:
    from vlmcal.judging.embedding import cluster_draws, embed_with

    def embed(texts: list[str]) -> Floats:
        spec = settings.embedder
        assert spec is not None  # only open questions have anything to embed
        folder = model_folder(spec.id, spec.revision, job.site.study_folder)
        with Weights(folder, spec.revision, job.site.store).unchanged():
            return embed_with(folder, texts)

    answers = job.read("answers", without=("text", "tokens"))
    job.write(cluster_draws(answers, embed, settings.similarity))


if __name__ == "__main__":
    main(run, Settings)
