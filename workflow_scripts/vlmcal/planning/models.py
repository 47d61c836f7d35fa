"""Settle each model's revision and precision, and fetch what is missing, before any job runs."""

import json
import re
from pathlib import Path
from typing import Any

from vlmcal.atomic import write_atomically
from vlmcal.data.memo import DigestMemo
from vlmcal.digests import digest, visible_files
from vlmcal.engine import snapshots
from vlmcal.errors import InputError

FORMAT_VERSION = 1
PINS = "pins.json"
UNRESOLVED = "not-downloaded"  # stands for the revision in a dry run


class ModelFinder:
    """The first run pins each Hub model to a commit, so that a later upload changes nothing."""

    def __init__(
        self,
        study_folder: Path,
        pins: Path,
        locked: dict[str, str],
        memo: DigestMemo,
        *,
        fetch: bool,
    ) -> None:
        self._study_folder, self._pins_file, self._memo = study_folder, pins, memo
        self.found: dict[str, str] = {}  # the pins that this study uses
        self._fetch = fetch
        self._pins: dict[str, str] = _read_json(pins).get("revisions", {}) | locked
        self._to_download: dict[str, tuple[str, str, list[str]]] = {}

    def find(self, model_id: str, revision: str | None, purpose: str) -> tuple[str, dict[str, Any]]:
        """The model's exact revision and its config. Only small files are fetched here."""
        folder = snapshots.local_folder(model_id, self._study_folder)
        if folder is not None:
            if not snapshots.has_weights(folder):
                raise InputError(f"{folder} needs a config.json and safetensors weights.")
            files = {name: self._memo.digest(folder / name) for name in visible_files(folder)}
            return f"sha256-{digest(files)}", _checked_config(folder, model_id, purpose)

        wanted = f"{model_id}@{revision or 'main'}"
        pinned = self._pins.get(wanted)
        folder = snapshots.cached_snapshot(model_id, pinned or revision)
        if self._fetch and not (pinned and folder):
            folder = snapshots.download(model_id, pinned or revision, snapshots.DESCRIPTIONS)
            files = [*snapshots.EVERYTHING, *["*.py"] * (purpose == "release")]
            self._to_download[wanted] = (model_id, folder.name, files)
        self.found[wanted] = folder.name if folder else pinned or f"{UNRESOLVED}:{wanted}"
        if folder is None:
            return self.found[wanted], {}
        return folder.name, _checked_config(folder, model_id, purpose)

    def refuse_unreviewed_code(self, model_id: str, revision: str | None, trusted: bool) -> None:
        """A dry run executes nothing, so it needs no consent."""
        local = snapshots.local_folder(model_id, self._study_folder) is not None
        if self._fetch and not (
            trusted and (local or re.fullmatch("[0-9a-f]{40}", revision or ""))
        ):
            pin = "" if local else "'revision' to the full commit that you read, and "
            raise InputError(
                f"'{model_id}' is loaded by its publisher's Python code, which would run with "
                f"your rights. Read that code, then set {pin}'trust_code: true'."
            )

    def download_weights(self) -> None:
        """Called last, so that a mistyped id is reported before any long download."""
        for wanted, (model_id, commit, files) in self._to_download.items():
            if not snapshots.has_weights(snapshots.download(model_id, commit, files)):
                raise InputError(
                    f"model '{model_id}' has no safetensors weights, or they could not all be "
                    "downloaded. Check the connection, or choose a model that has them."
                )
            self._pins[wanted] = commit
            pins = {"format_version": FORMAT_VERSION, "revisions": self._pins}
            write_atomically(self._pins_file, json.dumps(pins, indent=2) + "\n")


def _checked_config(folder: Path, model_id: str, purpose: str) -> dict[str, Any]:
    config = _read_json(folder / "config.json")
    names = {file.name for file in folder.iterdir()}
    has_chat_template = bool(names & {"chat_template.json", "chat_template.jinja"}) or (
        "chat_template" in _read_json(folder / "tokenizer_config.json")
    )
    sees = bool(names & {"preprocessor_config.json", "processor_config.json"})
    labels = [str(label).lower() for label in config.get("id2label", {}).values()]
    suits, needed = {
        "vlm": (sees and has_chat_template, "an image processor and a chat template"),
        "llm": (has_chat_template, "a chat template"),
        "nli": (any(label.startswith("entail") for label in labels), "an 'entailment' label"),
        "release": (True, "nothing that can be checked without running its code"),
        "embedder": (bool(config), "a config.json"),
    }[purpose]
    if not suits:
        raise InputError(
            f"'{model_id}' cannot serve here: it needs {needed}. Choose another model."
        )
    return config


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a valid JSON object ({error}). Restore it.") from None
