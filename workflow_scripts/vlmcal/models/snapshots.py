"""Find a model's files: in a folder, in the Hugging Face cache, or on the Hub."""

import errno
import json
import math
import os
import re
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
from huggingface_hub import HfApi, RepoFile, constants, snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError, XetDownloadError
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    disable_progress_bars,
    filter_repo_objects,
    validate_repo_id,
)
from safetensors import SafetensorError, safe_open

from vlmcal.errors import InputError
from vlmcal.paths import with_home

DESCRIPTIONS = ["*.json", "*.jinja"]
EVERYTHING = [*DESCRIPTIONS, "*.safetensors", "*.txt", "*.model"]
OTHER_RUNTIMES = ["onnx/*", "openvino/*", "original/*", "consolidated*"]
MAIN_WEIGHTS = "model*.safetensors"
HUB_SECONDS = 20  # for which the Hub's first answer is awaited
# hf_xet, which fetches most weights, reports its faults as a RuntimeError.
_DROPPED = (httpx2.RemoteProtocolError, httpx2.ReadError, XetDownloadError, RuntimeError)
HUB_ERRORS = (OSError, httpx2.HTTPError, *_DROPPED)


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
    repository = _repository(model_id)
    reference = repository / "refs" / (revision or "main")
    if reference.is_file():
        revision = reference.read_text(encoding="utf-8").strip()
    # A cache filled by commit has no branch names; its only snapshot is then the one meant.
    found = [s for s in repository.glob("snapshots/*") if revision in (None, s.name)]
    return found[0] if len(found) == 1 and has_weights(found[0]) else None


def download(model_id: str, revision: str | None, patterns: list[str]) -> Path:
    """The weights come last, so a snapshot that has them all has everything else too."""
    cached = cached_snapshot(model_id, revision)
    fetch = partial(snapshot_download, model_id, allow_patterns=patterns)
    try:
        with disable_progress_bars():  # which these small files do not need
            folder = Path(fetch(revision=revision, ignore_patterns=[*OTHER_RUNTIMES, MAIN_WEIGHTS]))
        if "*.safetensors" in patterns:
            with disable_progress_bars() if has_weights(folder) else nullcontext():
                fetch(revision=folder.name, ignore_patterns=OTHER_RUNTIMES)
    except HUB_ERRORS as error:
        if cached:
            return cached
        raise InputError(why_not_downloaded(model_id, revision, error)) from None
    return folder


class Listing(NamedTuple):
    """A model as the Hub describes it."""

    commit: str
    lacking: dict[str, int]  # the size of each wanted file that the cache lacks
    weights: list[str]  # the names of its safetensors files
    billions: float | None  # of parameters


def list_on_hub(model_id: str, revision: str | None, patterns: list[str]) -> Listing:
    """This downloads no file, and raises one of `HUB_ERRORS` if the Hub does not tell."""
    hub = HfApi()
    described = hub.model_info(model_id, revision=revision, timeout=HUB_SECONDS)
    commit = str(described.sha)
    listed = hub.list_repo_tree(model_id, revision=commit, recursive=True)
    files = {file.path: file for file in listed if isinstance(file, RepoFile)}
    repository = _repository(model_id)

    def is_cached(file: RepoFile) -> bool:
        blob = repository / "blobs" / (file.lfs.sha256 if file.lfs else file.blob_id)
        return blob.exists() or (repository / "snapshots" / commit / file.path).exists()

    wanted = [*filter_repo_objects(files, allow_patterns=patterns, ignore_patterns=OTHER_RUNTIMES)]
    return Listing(
        commit,
        {name: files[name].size for name in wanted if not is_cached(files[name])},
        [name for name in wanted if name.endswith(".safetensors")],
        described.safetensors.total / 1e9 if described.safetensors else None,
    )


def why_not_downloaded(model_id: str, revision: str | None, error: BaseException) -> str:
    """The cause and the remedy of one of `HUB_ERRORS`."""
    model = f"model '{model_id}'" + (f" at revision '{revision}'" if revision else "")
    said = str(error).strip().partition("\n")[0] or type(error).__name__
    kept = "Finished files are kept, and the same command goes on from them."
    if isinstance(error, GatedRepoError):
        return (
            f"{model} is gated. Accept its terms at {constants.ENDPOINT}/{model_id}, and log in "
            "with 'hf auth login'."
        )
    if any(os.strerror(code) in said for code in (errno.ENOSPC, errno.EDQUOT)):
        return (
            f"{constants.HF_HUB_CACHE} has no room for {model} ({said}). Make room, or set "
            f"$HF_HOME to a folder on a larger disk. {kept}"
        )
    if isinstance(error, PermissionError):
        return (
            f"{model} cannot be saved in {constants.HF_HUB_CACHE} ({said}). Set $HF_HOME to a "
            "folder in which you may write."
        )
    if isinstance(error, _DROPPED):
        return f"the download of {model} broke off ({said}). Check the connection. {kept}"
    cause, remedy = said, "Check the spelling and the connection"
    if constants.HF_HUB_OFFLINE:
        cause, remedy = "HF_HUB_OFFLINE is set", "Unset it, and check the spelling"
    return (
        f"{model} is not a folder, not in the Hugging Face cache, and could not be downloaded "
        f"({cause}). {remedy}; a private model needs 'hf auth login'."
    )


def _repository(model_id: str) -> Path:
    return Path(constants.HF_HUB_CACHE) / f"models--{model_id.replace('/', '--')}"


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
