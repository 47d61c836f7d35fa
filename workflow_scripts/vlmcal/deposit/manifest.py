"""A deposit's layout, and `deposit.json`, which says how its results are computed again."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ValidationError

from vlmcal.deposit.archive import is_plain_name
from vlmcal.digests import digest, file_digest
from vlmcal.errors import InputError
from vlmcal.locations import PACKAGE, PUBLISHED, PUBLISHED_DECISIONS

FORMAT_VERSION = 1
FILE, STUDY, RESULTS, STORE, PLUGINS = "deposit.json", "study", "results", "store", "study/plugins"
IN_STORE = f"../{STORE}/"  # begins the name of a raw output, as a job in the results reads it

# Each stage of the workflow is of one of three sorts. These need nothing but their input files.
RECOMPUTED = {
    *["parse", "features", "states", "gather", "score", "calibrate"],
    *["fit_heads", "apply_heads", "probe", "statistics", "table", "figure", "report"],
}
# These need a model or the data, so a rebuild takes what they wrote as it is.
COPIED = {
    "ask": "raw replies",
    "measure": "timed replies",
    "ingest": "lists of photos",
    "duplicates": "the list of duplicate photos",
    "label": "questions and labels",
    "judge": "the judge's verdicts",
    "cluster": "clusters of answers",
    "corrections": "checks and overrides of the judge",
    "import_outputs": "imported outputs and their grades",
}
# What these write shows the study's images.
WITH_IMAGES = {"preprocess", "sheet", "views"}
# These are recomputed after all where this setting of theirs names no model.
MODEL_SETTING = {"judge": "judge", "cluster": "embedder"}


def is_recomputed(stage: str, params: dict[str, Any]) -> bool:
    if stage in MODEL_SETTING:
        return params.get(MODEL_SETTING[stage]) is None
    return stage in RECOMPUTED


def templates_digest() -> str:
    """The digest of vlmcal's own files that the steps read: pages' parts and published numbers."""
    files = [*(PACKAGE / "reporting").glob("[!.]*.*"), PUBLISHED, PUBLISHED_DECISIONS]
    return digest({file.name: file_digest(file) for file in files if file.suffix != ".py"})


def _plain(name: str) -> str:
    if not is_plain_name(name):
        raise ValueError(f"{name!r} leads out of its folder")
    return name


def _readable(name: str) -> str:
    _plain(name.removeprefix(IN_STORE))
    return name


Name = Annotated[str, AfterValidator(_plain)]


class Step(BaseModel):
    """A job that a rebuild runs again. Its files are named relative to the results."""

    id: str
    rule: str
    stage: str
    wildcards: dict[str, str]
    params: dict[str, Any]
    code_digest: str
    plugin_files: list[Name]  # relative to the deposit
    plugin_packages: list[str]  # the name and version of each
    inputs: dict[str, list[Annotated[str, AfterValidator(_readable)]]]
    outputs: list[Name]

    def model_post_init(self, _context: Any) -> None:
        if not is_recomputed(self.stage, self.params):
            raise ValueError(f"this vlmcal recomputes no stage {self.stage!r}")
        if self.stage == "fit_heads":  # which makes a folder for each family
            for family in self.params.get("families", ()):
                _plain(str(family))

    @property
    def read(self) -> list[str]:
        return [name for names in self.inputs.values() for name in names]


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    study: str
    created: str
    sealed: bool
    has_images: bool
    packages: dict[str, list[str]]  # the versions with which the steps were run
    templates: str  # their digest, which no step's code digest covers
    copied: dict[str, str]  # what each file is that no step makes, by its name in the deposit
    changes: dict[str, list[str]]  # how each file differs from the study's own
    steps: list[Step]  # each after those whose outputs it reads


def read_manifest(content: bytes, deposit: Path) -> Manifest:
    try:
        is_newer = json.loads(content)["format_version"] > FORMAT_VERSION
        if not is_newer:
            return Manifest.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}"
        raise InputError(
            f"{deposit} was edited, or needs a newer vlmcal: in {FILE}, {cause}."
        ) from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{deposit} is damaged: {FILE} cannot be read.") from None
    raise InputError(f"{deposit} was written by a newer vlmcal. Upgrade to rebuild it.")
