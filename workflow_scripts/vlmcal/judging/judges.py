"""The judges that run a model, by kind."""

from pathlib import Path

from vlmcal.judging import llm, nli
from vlmcal.judging.verdicts import ModelNeededError, Scorer, Texts, Verdicts
from vlmcal.models.spec import JudgeSpec
from vlmcal.models.weights import Weights


def model_judge(
    spec: JudgeSpec, folder: Path | None, store: Path, job_id: str | None = None
) -> llm.LlmJudge | nli.NliJudge:
    """Without a `folder` it knows only the stored verdicts, and raises at any other."""

    def load() -> Scorer:
        if folder is None:
            raise ModelNeededError
        weights = Weights(folder, spec.revision, store)
        with weights.unchanged():
            scorer = (llm.load_scorer if spec.kind == "llm" else nli.load_scorer)(spec, folder)

        def margins(batch: list[Texts]) -> list[float]:
            with weights.unchanged():
                return scorer(batch)

        return margins

    verdicts = Verdicts(spec, store, load, job_id)
    return llm.LlmJudge(spec, verdicts) if spec.kind == "llm" else nli.NliJudge(verdicts)
