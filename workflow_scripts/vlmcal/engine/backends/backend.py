"""What a backend declares, and how a job opens a model with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from safetensors import SafetensorError

from vlmcal import registry
from vlmcal.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

    from vlmcal.engine.runner import Runner
    from vlmcal.models.spec import ModelSpec
    from vlmcal.study.model import Model


@dataclass(frozen=True)
class Call:
    """One reply that is wanted of a model. A temperature of 0 asks for the likeliest tokens."""

    image: "Image"
    prompt: str
    prefix: str  # words with which the model's turn begins. They are not part of its reply
    max_tokens: int = 1
    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int | None = None
    repetition_penalty: float = 1.0
    seed: int = 0


class Package(NamedTuple):
    """What a model needs installed, and `vlmcal doctor` tries to import where its jobs will run."""

    module: str
    install: str  # the command
    is_for_speed: bool = False  # whether the model also runs without it, much more slowly

    @classmethod
    def of_extra(cls, module: str, extra: str) -> "Package":
        return cls(module, f"pip install '.[{extra}]', in vlmcal's source folder")


class Backend(registry.Extension):
    """A way to run models. A backend needs only `generate`, and `option_logprobs` for readouts.

    One that batches its work overrides `open` instead, as the built-ins do.
    """

    has_files: ClassVar[bool] = False  # whether a model's id is a folder or a Hub id, to be pinned
    is_served: ClassVar[bool] = False  # whether it takes a model's `server` section
    has_own_environment: ClassVar[bool] = False  # and so its own build of torch
    chooses_precision: ClassVar[bool] = False  # whether it takes `dtype` and `release`
    gives_hidden_states: ClassVar[bool] = False  # and scores a given text
    extra_memory_gb: ClassVar[float] = 0  # of main memory, which its jobs need beside the weights

    def load(self, model: str, folder: Path | None) -> None:
        """Get ready to answer as the model with this id. With `has_files`, they are in `folder`."""

    def generate(self, call: Call) -> str | tuple[str, Sequence[float]]:
        """The reply's text, alone or with the log-probability of each of its tokens."""
        raise NotImplementedError

    def option_logprobs(self, call: Call, options: Sequence[Sequence[str]]) -> Sequence[float]:
        """For each option, the log of the probability that the next token is one of its words."""
        raise NotImplementedError

    def open(self, model: "ModelSpec", study_folder: Path) -> "Runner":
        from vlmcal.engine.backends.one_by_one import OneByOne

        return OneByOne(self, model, study_folder)

    @classmethod
    def check_model(cls, model: "Model") -> None:
        """Raise a ValueError, with its remedy, for a model's keys that it cannot obey."""

    @classmethod
    def check_environment(cls) -> None:
        """Raise an InputError if it lacks an environment of its own. This must load nothing."""

    @classmethod
    def set_up(cls) -> Path:
        """Create that environment, and return its folder."""
        raise InputError(f"the {cls.name} backend has no environment of its own to set up.")

    @classmethod
    def reads_options(cls) -> bool:
        return cls.open is not Backend.open or cls.option_logprobs is not Backend.option_logprobs

    @classmethod
    def packages(cls, model: "ModelSpec", folder: Path | None, *, on_gpu: bool) -> list[Package]:
        """What this model needs. Until its weights are downloaded, `folder` has only JSON files."""
        return []

    @classmethod
    def check_declaration(cls) -> None:
        if cls.open is not Backend.open:
            return
        if cls.generate is Backend.generate:
            raise InputError("it needs a method generate(self, call).")
        if cls.is_served or cls.chooses_precision or cls.gives_hidden_states:
            raise InputError("without its own 'open', it can declare only 'has_files'.")


def open_runner(model: "ModelSpec", study_folder: Path) -> "Runner":
    try:
        with registry.backend.entry(model.backend).named_in_errors():
            return registry.backend.make(model.backend, model.settings).open(model, study_folder)
    except InputError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"the model '{model.id}' could not be loaded ({cause}). Check that its files are "
            "whole, and that this backend knows its architecture."
        ) from None
