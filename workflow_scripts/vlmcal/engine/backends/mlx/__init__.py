"""Run a model with mlx-vlm, as it is stored: 4-bit checkpoints on Apple laptops, above all."""

from pathlib import Path
from typing import TYPE_CHECKING

from vlmcal import registry
from vlmcal.engine.backends.backend import Backend, Package

if TYPE_CHECKING:
    from vlmcal.engine.runner import Runner
    from vlmcal.models.spec import ModelSpec


@registry.backend("mlx")
class Mlx(Backend):
    has_files = gives_hidden_states = True

    @classmethod
    def packages(cls, model: "ModelSpec", folder: Path | None, *, on_gpu: bool) -> list[Package]:
        return [Package.of_extra("mlx_vlm", "mlx")]

    def open(self, model: "ModelSpec", study_folder: Path) -> "Runner":
        from vlmcal.engine.backends.mlx.runner import load

        return load(model, study_folder)
