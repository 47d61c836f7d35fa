"""Settle each model's revision and precision, and fetch what is missing, before any job runs."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import constants

from vlmcal import registry
from vlmcal.atomic import write_atomically
from vlmcal.data.memo import DigestMemo
from vlmcal.data.room import refuse_without_room
from vlmcal.digests import digest
from vlmcal.errors import InputError
from vlmcal.models import snapshots
from vlmcal.models.presets import LETTER_PREFIXES, RELEASE_FILES
from vlmcal.models.spec import ModelSpec
from vlmcal.models.weights import folder_revision
from vlmcal.provenance.code import plugin_digest
from vlmcal.study.model import Model, Server
from vlmcal.study.section import settings_of

FORMAT_VERSION = 1
_COMMIT = re.compile("[0-9a-f]{40}")
_PLACEHOLDER = re.compile("<.+>")  # an id that a shipped study leaves to its user
PINS = "pins.json"
UNRESOLVED = "not-downloaded"  # stands for the revision in a dry run


class ModelFinder:
    """The first run pins each Hub model to a commit, so that a later upload changes nothing."""

    def __init__(
        self,
        study_folder: Path,
        pins: Path | None,
        locked: dict[str, str],
        memo: DigestMemo,
        *,
        fetch: bool,
    ) -> None:
        self._study_folder, self._pins_file, self._memo = study_folder, pins, memo
        self.found: dict[str, str] = {}  # the pins that this study uses
        self._fetch = fetch
        self._pins: dict[str, str] = (
            snapshots.read_json(pins).get("revisions", {}) if pins else {}
        ) | locked
        self._to_download: dict[str, tuple[str, str, list[str]]] = {}

    def resolve(self, model: Model, max_side: int | None) -> ModelSpec:
        """A vision model's settings, as a job gets them. Only `dtype` may still be on auto."""
        registered, backend = registry.backend.entry(model.backend), registry.backend[model.backend]
        server = (model.server or Server()) if backend.is_served else None
        config: dict[str, Any] = {}
        if server:
            revision = self._served(model, server)
        elif not backend.has_files:
            revision = f"named-{digest([model.id, model.revision])[:32]}"
        else:
            if model.release:
                self._refuse_unreviewed_code(model.id, model.revision, model.trust_code)
            revision, config = self.find(model.id, model.revision, purpose_of(model))
        usual = LETTER_PREFIXES.get(config.get("model_type", ""), "")
        return ModelSpec(
            id=model.id,
            revision=revision,
            dtype=model.dtype if backend.chooses_precision else "its own precision",
            device=model.device,
            backend=model.backend,
            settings=settings_of(registry.backend, model.backend, model.settings, "settings"),
            plugin_digest=None if registered.is_built_in else plugin_digest(registered),
            has_files=backend.has_files,
            server=server,
            image_splitting=model.image_splitting,
            max_side=max_side,
            letter_prefix=usual if model.letter_prefix is None else model.letter_prefix,
            batch_size=model.batch_size,
            fast_path=model.fast_path,
            release=model.release,
        )

    def find(self, model_id: str, revision: str | None, purpose: str) -> tuple[str, dict[str, Any]]:
        """The model's exact revision and its config. Only small files are fetched here."""
        folder = snapshots.local_folder(model_id, self._study_folder)
        if folder is not None:
            if not snapshots.has_weights(folder):
                raise InputError(f"{folder} needs a config.json and safetensors weights.")
            return folder_revision(folder, self._memo), _checked_config(folder, model_id, purpose)

        wanted, pinned = pin_key(model_id, revision), self.pinned(model_id, revision)
        folder = snapshots.cached_snapshot(model_id, pinned or revision)
        code = RELEASE_FILES.values() if purpose == "release" else ["config.json"]
        if self._fetch and not (
            pinned and folder and any((folder / name).exists() for name in code)
        ):
            folder = snapshots.download(model_id, pinned or revision, snapshots.DESCRIPTIONS)
            self._to_download[wanted] = (model_id, folder.name, files_for(purpose))
        self.found[wanted] = folder.name if folder else pinned or f"{UNRESOLVED}:{wanted}"
        if folder is None:
            return self.found[wanted], {}
        return folder.name, _checked_config(folder, model_id, purpose)

    def pinned(self, model_id: str, revision: str | None) -> str | None:
        """The commit that the study, its lock or an earlier run has fixed."""
        given = revision if _COMMIT.fullmatch(revision or "") else None
        return self._pins.get(pin_key(model_id, revision)) or given

    def _served(self, model: Model, server: Server) -> str:
        """A server's weights cannot be seen, so its address stands for them, or the user's word."""
        lacking = []
        if server.base_url is None:
            lacking.append("give the address of its server: 'server: {base_url: ...}'")
        if _PLACEHOLDER.fullmatch(model.id):
            lacking.append(f"name the hosted model: put its id in place of {model.id}")
        if self._fetch and lacking:
            raise InputError(f"{', and '.join(lacking)}.")
        known_by = digest([model.id, model.revision or server.base_url, server.extra_body])
        return f"served-{known_by[:32]}"

    def _refuse_unreviewed_code(self, model_id: str, revision: str | None, trusted: bool) -> None:
        """A dry run executes nothing, so it needs no consent."""
        local = snapshots.local_folder(model_id, self._study_folder) is not None
        if self._fetch and not (trusted and (local or _COMMIT.fullmatch(revision or ""))):
            pin = "" if local else "'revision' to the full commit that you read, and "
            raise InputError(
                f"'{model_id}' is loaded by its publisher's Python code, which would run with "
                f"your rights. Read that code, then set {pin}'trust_code: true'."
            )

    def download_weights(self) -> None:
        """This is called last, so that a mistyped id is reported before any long download."""
        self._refuse_without_room()
        for wanted, (model_id, commit, files) in self._to_download.items():
            if not snapshots.has_weights(snapshots.download(model_id, commit, files)):
                raise InputError(
                    f"model '{model_id}' has no safetensors weights, or they could not all be "
                    "downloaded. Check the connection, or choose a model that has them."
                )
            self._pins[wanted] = commit
            pins = {"format_version": FORMAT_VERSION, "revisions": self._pins}
            if self._pins_file:
                write_atomically(self._pins_file, json.dumps(pins, indent=2) + "\n")

    def _refuse_without_room(self) -> None:
        sizes = {}
        for model_id, commit, files in self._to_download.values():
            if not snapshots.cached_snapshot(model_id, commit):
                with suppress(*snapshots.HUB_ERRORS):  # which the download itself will report
                    lacking = snapshots.list_on_hub(model_id, commit, files).lacking
                    sizes[model_id, commit] = sum(lacking.values())
        cache = Path(constants.HF_HUB_CACHE)
        refuse_without_room(cache, sum(sizes.values()), "the models", "HF_HOME")


def pin_key(model_id: str, revision: str | None) -> str:
    return f"{model_id}@{revision or 'main'}"


def purpose_of(model: Model) -> str:
    """What a vision model's files must be fit for."""
    if model.release:
        return "release"
    return "vlm" if registry.backend.entry(model.backend).is_built_in else "any"


def files_for(purpose: str) -> list[str]:
    """The patterns of the files that are downloaded."""
    return [*snapshots.EVERYTHING, *["*.py"] * (purpose == "release")]


def _checked_config(folder: Path, model_id: str, purpose: str) -> dict[str, Any]:
    config = snapshots.read_json(folder / "config.json")
    names = {file.name for file in folder.iterdir()}
    has_chat_template = bool(names & {"chat_template.json", "chat_template.jinja"}) or (
        "chat_template" in snapshots.read_json(folder / "tokenizer_config.json")
    )
    sees = bool(names & {"preprocessor_config.json", "processor_config.json"})
    labels = [str(label).lower() for label in config.get("id2label", {}).values()]
    suits, needed = {
        "vlm": (sees and has_chat_template, "an image processor and a chat template"),
        "llm": (has_chat_template, "a chat template"),
        "nli": (any(label.startswith("entail") for label in labels), "an 'entailment' label"),
        "release": (True, "nothing that can be checked without running its code"),
        "any": (bool(config), "a config.json"),
    }[purpose]
    if not suits:
        raise InputError(
            f"'{model_id}' cannot serve here: it needs {needed}. Choose another model."
        )
    return config
