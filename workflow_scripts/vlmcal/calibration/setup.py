"""What a head or a calibrated readout was fitted under, and is valid under alone."""

from typing import TYPE_CHECKING, Any, NamedTuple

from vlmcal.digests import digest
from vlmcal.errors import bullets

if TYPE_CHECKING:
    from vlmcal.models.spec import ModelSpec

# Every stored head and decider holds these very words, and is refused if they differ.
LAYER = "final, at the last prompt token"


class Setup(NamedTuple):
    """All that decides a hidden state but the image and the question."""

    backend: str
    revision: str
    precision: str
    prompt_format: list[str]  # the template, and the start of the model's turn
    image_size: dict[str, Any]
    layer: str = LAYER

    @classmethod
    def of(cls, model: "ModelSpec", *prompt: str) -> "Setup":
        size = {"max_side": model.max_side, "splitting": model.image_splitting}
        backend = model.backend
        if model.plugin_digest:
            backend += f" {digest([model.plugin_digest, model.settings])[:16]}"
        return cls(backend, model.revision, model.dtype, [*prompt, model.letter_prefix], size)

    def stored(self) -> dict[str, Any]:
        """The form in which heads and deciders hold it, which must never change."""
        return {
            "backend": self.backend,
            "revision": self.revision,
            "precision": self.precision,
            "prompt_format": self.prompt_format,
            "image_size": self.image_size,
            "layer": self.layer,
        }


def mismatch(fitted: dict[str, Any], setup: Setup) -> str | None:
    differences = [
        f"{name.replace('_', ' ')}: fitted for {fitted[name]!r}, not {value!r}"
        for name, value in setup.stored().items()
        if fitted[name] != value
    ]
    return f"does not suit this model. Fit it again.{bullets(differences)}" if differences else None
