"""Run a model in this process, with Hugging Face's transformers."""

from pathlib import Path
from typing import TYPE_CHECKING

from vlmcal import registry
from vlmcal.engine.backends.backend import Backend, Package

if TYPE_CHECKING:
    from vlmcal.engine.runner import Runner
    from vlmcal.models.spec import ModelSpec


@registry.backend("transformers")
class Transformers(Backend):
    has_files = chooses_precision = gives_hidden_states = True

    @classmethod
    def packages(cls, model: "ModelSpec", folder: Path | None, *, on_gpu: bool) -> list[Package]:
        from vlmcal.engine.backends.transformers.packages import packages_for

        return packages_for(model, folder, on_gpu=on_gpu)

    def open(self, model: "ModelSpec", study_folder: Path) -> "Runner":
        from vlmcal.engine.backends.transformers.runner import load

        return load(model, study_folder)
