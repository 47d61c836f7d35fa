"""Run a model with vLLM, in a child process that has an environment of its own."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, PositiveInt

from vlmcal import registry
from vlmcal.engine.backends.backend import Backend
from vlmcal.engine.backends.vllm import environment
from vlmcal.study import section

if TYPE_CHECKING:
    from vlmcal.engine.runner import Runner
    from vlmcal.models.spec import ModelSpec
    from vlmcal.study.model import Model


@registry.backend("vllm")
class Vllm(Backend):
    has_files = chooses_precision = has_own_environment = True
    extra_memory_gb = 12  # a second PyTorch, its compiler, and a cache of processed images

    class Settings(section.Settings):
        """None of these is part of a request's key."""

        memory_share: float = Field(default=0.92, gt=0, le=1)  # of each GPU
        max_length: PositiveInt | None = None  # in tokens, of a prompt with its image and reply
        compile: bool = True
        start_minutes: float = Field(default=30, gt=0)
        batch_minutes: float = Field(default=60, gt=0)

    @classmethod
    def check_model(cls, model: "Model") -> None:
        if model.release:
            raise ValueError(
                "a publisher's readout runs its own code on the model's hidden states, which the "
                f"{cls.name} backend does not give. Remove 'backend'."
            )
        if model.dtype == "nf4":
            raise ValueError(
                f"the {cls.name} backend takes no 'dtype: nf4'. Remove that, or 'backend'."
            )
        if model.device == "mps":
            raise ValueError(f"the {cls.name} backend takes no 'device: mps'. Use 'backend: mlx'.")

    @classmethod
    def check_environment(cls) -> None:
        environment.python()

    @classmethod
    def set_up(cls) -> Path:
        return environment.create()

    def open(self, model: "ModelSpec", study_folder: Path) -> "Runner":
        from vlmcal.engine.backends.vllm.runner import VllmRunner

        return VllmRunner(model, self.settings, study_folder)
