"""A model as a job is told of it, with its exact revision."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from vlmcal.registry import OwnSettings
from vlmcal.study.model import Server


class Pinned(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str
    revision: str


class Loadable(Pinned):
    """Planning settles the precision. A job chooses its own device, if that is left on auto."""

    dtype: str
    device: str


class ModelSpec(Loadable):
    """A vision-language model."""

    backend: str
    settings: OwnSettings  # the backend's own
    plugin_digest: str | None  # of the backend's code, if that is a plug-in
    has_files: bool  # whether its id names weights that vlmcal finds and checks
    server: Server | None
    image_splitting: bool
    max_side: int | None
    letter_prefix: str
    batch_size: int | None
    fast_path: bool
    release: str | None
    unmapped: bool = False  # whether to copy the weights, which otherwise stay mapped to their file

    def identity(self) -> dict[str, Any]:
        """What decides its replies. Stores are keyed by this, so its form must never change."""
        identity: dict[str, Any] = {
            "backend": self.backend,
            "revision": self.revision,
            "dtype": self.dtype,
            "image_splitting": self.image_splitting,
        }
        if self.plugin_digest:
            identity |= {"plugin_digest": self.plugin_digest, "settings": self.settings}
        return identity


class JudgeSpec(Loadable):
    """A judge that runs a model. Only the `llm` kind has prompts."""

    kind: str
    batch_size: int
    grade_prompt: str = ""
    cluster_prompt: str = ""
