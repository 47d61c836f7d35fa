"""Settle `dtype: auto`, for the device that will run a job and not the one that submits it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from vlmcal.models.hardware import automatic_dtype
from vlmcal.models.spec import Loadable

Spec = TypeVar("Spec", bound=Loadable)


@dataclass(frozen=True)
class Precisions:
    store: Path
    on_gpus: str | None = None  # a cluster's choice
    locked: dict[str, str] = field(default_factory=dict)  # by revision
    sole: dict[str, str] = field(default_factory=dict)  # by revision, the only one with stored work

    def settle(self, spec: Spec, records: Callable[[Path, Spec], Path]) -> Spec:
        """A precision of which the store holds work comes before the hardware's own choice.

        Otherwise redrawing a figure on a login node would run every model again, on its CPU.
        """
        if spec.dtype != "auto":
            return spec
        if spec.revision in self.locked:
            return _in(spec, self.locked[spec.revision])
        remote = self.on_gpus if spec.device != "cpu" else None
        options = [remote or automatic_dtype(spec.device), "bfloat16", "float16", "float32"]
        stored = [one for one in options if records(self.store, _in(spec, one)).exists()]
        if len(set(stored)) == 1:
            self.sole[spec.revision] = stored[0]
        return _in(spec, (stored or options)[0])


def _in(spec: Spec, dtype: str) -> Spec:
    return spec.model_copy(update={"dtype": dtype})
