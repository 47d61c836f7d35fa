"""What a head or a calibrated readout was fitted under, and is valid under alone."""

from typing import Any, NamedTuple

from vlmcal.errors import bullets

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
    def of(cls, model: dict[str, Any], *prompt: str) -> "Setup":
        size = {"max_side": model["max_side"], "splitting": model["image_splitting"]}
        prompt_format = [*prompt, model["letter_prefix"]]
        return cls(model["backend"], model["revision"], model["dtype"], prompt_format, size)


def mismatch(fitted: dict[str, Any], setup: Setup) -> str | None:
    differences = [
        f"{name.replace('_', ' ')}: fitted for {fitted[name]!r}, not {value!r}"
        for name, value in setup._asdict().items()
        if fitted[name] != value
    ]
    return f"does not suit this model. Fit it again.{bullets(differences)}" if differences else None
