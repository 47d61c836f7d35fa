"""Ask a model on an OpenAI-compatible server."""

from pathlib import Path
from typing import TYPE_CHECKING

from vlmcal import registry
from vlmcal.engine.backends.backend import Backend

if TYPE_CHECKING:
    from vlmcal.engine.runner import Runner
    from vlmcal.models.spec import ModelSpec


@registry.backend("openai")
class OpenAi(Backend):
    is_served = True

    def open(self, model: "ModelSpec", study_folder: Path) -> "Runner":
        from vlmcal.engine.backends.openai.runner import load

        return load(model)
