"""The judges that run a model, by kind."""

from pathlib import Path
from typing import Any

from vlmcal.judging import llm, nli
from vlmcal.judging.verdicts import ModelNeededError, Scorer, Verdicts


def model_judge(
    spec: dict[str, Any], folder: Path | None, store: Path, job_id: str | None = None
) -> llm.LlmJudge | nli.NliJudge:
    """Without a `folder` it knows only the stored verdicts, and raises at any other."""

    def load() -> Scorer:
        if folder is None:
            raise ModelNeededError
        return (llm.load_scorer if spec["kind"] == "llm" else nli.load_scorer)(spec, folder)

    verdicts = Verdicts(spec, store, load, job_id)
    return llm.LlmJudge(spec, verdicts) if spec["kind"] == "llm" else nli.NliJudge(verdicts)
