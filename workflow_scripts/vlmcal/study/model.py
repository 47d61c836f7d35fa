"""The keys of a model."""

import re
import unicodedata
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from vlmcal import registry
from vlmcal.models.presets import PRESETS, RELEASE_FILES
from vlmcal.study.methods import Runnable, Sampling
from vlmcal.study.section import Billions, NameOf, OneOf, Section, Text, settings_of

LONGEST_LABEL = 100  # as for a model's key


def _plain_address(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("give an address such as http://127.0.0.1:8000/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError(
            "the address is recorded, so it may hold no login or query. Use 'api_key_env'."
        )
    return address.rstrip("/")


def _as_json(given: Any) -> Any:
    """A study file's scalars arrive as text, and a server wants numbers and booleans."""
    if isinstance(given, dict):
        return {key: _as_json(value) for key, value in given.items()}
    if isinstance(given, list):
        return [_as_json(value) for value in given]
    if not isinstance(given, str):
        return given
    if re.fullmatch(r"-?\d+", given):
        return int(given)
    if re.fullmatch(r"-?\d*\.?\d+(e-?\d+)?", given):
        return float(given)
    return {"true": True, "false": False}.get(given.lower(), given)


def _one_line(given: str) -> str:
    """Labels that look the same become the same, so that a clash between them is found."""
    label = unicodedata.normalize("NFC", " ".join(given.split()))
    kinds = set(map(unicodedata.category, label))
    if kinds & {"Cc", "Cs"}:
        raise ValueError(f"{label!r} holds a control character. Remove that.")
    if not kinds - {"Cf", "Zs"}:
        raise ValueError("this label is blank. Write one, or leave the key out.")
    if len(label) > LONGEST_LABEL:
        raise ValueError(f"a label has at most {LONGEST_LABEL} characters, not {len(label)}.")
    return label


def _by_name(prompts: dict[str, str]) -> dict[str, str]:
    """A lock holds the order of a mapping, and that of prompts means nothing."""
    return dict(sorted(prompts.items()))


Label = Annotated[str, AfterValidator(_one_line)]


class Server(Section):
    base_url: Annotated[str, AfterValidator(_plain_address)] | None = None
    api_key_env: str = Field(default="VLMCAL_API_KEY", pattern=r"^[A-Z_][A-Z0-9_]*$")
    concurrency: int = Field(default=4, ge=1, le=256)
    timeout: float = Field(default=120, gt=0)
    extra_body: Annotated[dict[str, Any], AfterValidator(_as_json)] = {}


class Model(Runnable):
    id: Text
    label: Label | None = None  # shown in place of its key
    seed: int | None = Field(default=None, ge=0)  # of its own draws, in place of the study's
    prompts: Annotated[dict[str, str], AfterValidator(_by_name)] = {}  # over the study's
    backend: Annotated[str, NameOf(registry.backend)] = "transformers"
    settings: dict[str, Any] = {}  # the backend's own
    server: Server | None = None
    lineage: Text | None = None
    size: Billions | None = None
    sampling: Sampling | None = None
    image_splitting: bool = False
    readout: Annotated[str, NameOf(registry.strategy, lambda own: own.is_readout)] | None = None
    letter_prefix: str | None = None
    batch_size: PositiveInt | None = None
    fast_path: bool = True
    release: Annotated[str, OneOf(RELEASE_FILES)] | None = None
    trust_code: bool = False

    @model_validator(mode="before")
    @classmethod
    def _with_its_preset(cls, given: Any) -> Any:
        return PRESETS.get(str(given.get("id")), {}) | given if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _can_be_loaded(self) -> Self:
        backend = registry.backend[self.backend]
        if self.readout and registry.strategy[self.readout].needs_release and not self.release:
            raise ValueError(
                f"'readout: {self.readout}' needs a model that ships one. Set 'release'."
            )
        if self.release and self.dtype == "nf4":
            raise ValueError("a publisher's code loads this model, and takes no 'dtype: nf4'.")
        if not backend.chooses_precision and (self.dtype != "auto" or self.release):
            raise ValueError(f"the {self.backend} backend takes neither 'dtype' nor 'release'.")
        if self.server and not backend.is_served:
            served = " or ".join(registry.backend.names(lambda own: own.is_served))
            raise ValueError(f"'server' is for 'backend: {served}'. Add that, or remove it.")
        backend.check_model(self)
        settings_of(registry.backend, self.backend, self.settings, "settings")
        return self
