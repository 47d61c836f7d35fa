"""Find a model's files: in a folder, in the Hugging Face cache, or on the Hub."""

import json
import math
import re
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import constants, snapshot_download
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]
from safetensors import SafetensorError, safe_open

from vlmcal.errors import InputError
from vlmcal.paths import with_home

DESCRIPTIONS = ["*.json", "*.jinja"]
EVERYTHING = [*DESCRIPTIONS, "*.safetensors", "*.txt", "*.model"]
OTHER_RUNTIMES = ["onnx/*", "openvino/*", "original/*", "consolidated*"]


def local_folder(model_id: str, study_folder: Path) -> Path | None:
    """The folder that `model_id` names, or None if it is a Hub id."""
    folder = study_folder / with_home(model_id)
    if folder.is_dir():
        return folder
    try:
        validate_repo_id(model_id)
    except HFValidationError:
        raise InputError(
            f"'{model_id}' is neither a folder ({folder}) nor a Hub id such as 'owner/name'."
        ) from None
    return None


def cached_snapshot(model_id: str, revision: str | None) -> Path | None:
    """A snapshot whose weights are all on disk. Uses no network."""
    repository = Path(constants.HF_HUB_CACHE) / f"models--{model_id.replace('/', '--')}"
    reference = repository / "refs" / (revision or "main")
    if reference.is_file():
        revision = reference.read_text(encoding="utf-8").strip()
    # A cache filled by commit has no branch names; its only snapshot is then the one meant.
    found = [s for s in repository.glob("snapshots/*") if revision in (None, s.name)]
    return found[0] if len(found) == 1 and has_weights(found[0]) else None


def download(model_id: str, revision: str | None, patterns: list[str]) -> Path:
    try:
        return Path(
            snapshot_download(
                model_id, revision=revision, allow_patterns=patterns, ignore_patterns=OTHER_RUNTIMES
            )
        )
    except OSError as error:
        if snapshot := cached_snapshot(model_id, revision):
            return snapshot
        at = f" at revision '{revision}'" if revision else ""
        cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else str(error).splitlines()[0]
        raise InputError(
            f"model '{model_id}'{at} is not a folder, not in the Hugging Face cache, and could not "
            f"be downloaded ({cause}). Check the spelling and the connection; a gated model "
            "needs 'hf auth login'."
        ) from None


def has_weights(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    names = {"model.safetensors"}
    if index.is_file():
        names = set(read_json(index).get("weight_map", {}).values()) or names
        # Many MLX conversions keep their source's index, which names shards that they never had.
        own = {file.name for file in folder.glob("*.safetensors")}
        if own and not own & names and _is_whole(own):
            names = own
    return all((folder / name).is_file() for name in ("config.json", *names))


def _is_whole(shards: set[str]) -> bool:
    counts = {int(found[1]) if (found := re.search(r"-of-(\d+)", name)) else 1 for name in shards}
    return counts == {len(shards)}


def model_folder(model_id: str, revision: str, study_folder: Path) -> Path:
    """Where a job finds a model that planning has fetched."""
    folder = local_folder(model_id, study_folder) or cached_snapshot(model_id, revision)
    if folder is None:
        raise InputError(
            f"model '{model_id}' at revision {revision} is not in {constants.HF_HUB_CACHE}. "
            "Jobs download nothing: share this cache with the host that started the workflow."
        )
    return folder


@cache
def count_parameters(model_id: str, revision: str, study_folder: Path) -> int | None:
    """Count from the weights' headers. Weights that are not on disk give None."""
    try:
        return parameters_in(model_folder(model_id, revision, study_folder))
    except (InputError, SafetensorError):
        return None


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a valid JSON object ({error}). Restore it.") from None


def parameters_in(folder: Path) -> int:
    count = 0
    for file in folder.glob("*.safetensors"):
        with safe_open(file, "numpy") as weights:
            names = weights.keys()
            count += sum(math.prod(weights.get_slice(name).get_shape()) for name in names)
    return count
