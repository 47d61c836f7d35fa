"""A study's terms: all that can change a test result, as flat keys that a lock can hold.

Every setting and every item column is a term unless it is listed here, so a new one is covered from
the start. A setting that names a file also needs that file's content among the terms.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import polars as pl
from pydantic import BaseModel

from vlmcal import registry
from vlmcal.digests import digest
from vlmcal.imports.summary import Summary
from vlmcal.protocol.corrections import CorrectionsSummary
from vlmcal.protocol.lock import Terms
from vlmcal.provenance.code import plugin_digest
from vlmcal.study.dataset import Dataset
from vlmcal.study.decisions import Review
from vlmcal.study.imports import Import, ImportedModel
from vlmcal.study.methods import Judge, Sampling
from vlmcal.study.model import Model, Server
from vlmcal.study.schema import SET_BY_NAME, Study

# These say where and how a study runs. Whatever they lead to is locked by its content: items,
# settled labels, corrections, the code and settings of each plug-in in use, and each model's
# revision, which for a server covers its address and `extra_body`.
UNLOCKED: dict[type[BaseModel], set[str]] = {
    Study: {"name", "note", "data_root", "shards", "protocol", "plugins", "settings"},
    Model: {"id", "label", "revision", "trust_code", "device", "batch_size", "fast_path"},
    Server: {"base_url", "extra_body", "api_key_env", "concurrency", "timeout"},
    Dataset: {"path", "images", "download", "credit"},
    Import: {"path", "credit"},
    ImportedModel: {"label"},
    Judge: {"device", "batch_size", "corrections"},
    Review: {"sheets"},
}
UNLOCKED_COLUMNS = {"image"}  # the file's name; `image_id` stands for its bytes
REVIEWED = "reviewed_labels"  # which a person goes on settling until the test split is unsealed
OVERRIDES, CHECKS = "judge_overrides", "judge_checks"  # which are terms only once there are any
VERSION, NAMES, PRESENT = "terms_version", "(names)", "(set)"
PLUGINS = "plugins"
JUDGE, EMBEDDER = "(judge)", "(embedder)"  # under `revisions`, where no model can have these names

# The first version of the terms has no `VERSION`, and one digest of these columns for each split.
FIRST_COLUMNS = ["image_id", "question", "paraphrase", "shared", "family", "source", "references"]
FIRST_VERSION_LACKS = {
    "the items' groups and ids": ["items.*"],
    "the weights of the judge and the embedder": [f"revisions.{JUDGE}", f"revisions.{EMBEDDER}"],
    "the order of models, data sets and tasks, and which sampling keys a model sets itself": [
        f"*.{NAMES}",
        "models.*.server",
        "assistants.*.server",
    ],
}


@dataclass(frozen=True)
class StudyTerms:
    """A study's terms as they are now."""

    values: Terms
    stated: set[str]  # the keys of `values` that are not at their defaults
    first_items: Terms  # the items as the first version of the terms has them

    @classmethod
    def of(
        cls,
        study: Study,
        items: dict[str, pl.DataFrame],
        revisions: dict[str, str],
        verdicts: dict[str, str],
        imports: dict[str, Summary] | None = None,
        corrections: CorrectionsSummary | None = None,
    ) -> "StudyTerms":
        settings = list(_settings(study, study.model_dump(mode="json"), None, ""))
        found: Terms = {f"revisions.{name}": revision for name, revision in revisions.items()}
        found |= _plugin_terms(study) | _import_terms(imports or {})
        if corrections:
            given = {OVERRIDES: corrections.overrides, CHECKS: corrections.checks}
            found |= {key: own for key, own in given.items() if own}
        first_items = {}
        for key, part in _splits(items):
            found |= _column_digests(key, part)
            first_items[key] = digest(sorted(map(json.dumps, part.select(FIRST_COLUMNS).rows())))
        values = {key: value for key, value, _ in settings} | found
        stated = {key for key, _, is_stated in settings if is_stated} | found.keys()
        return cls(values | {REVIEWED: digest(verdicts), VERSION: 2}, stated, first_items)

    def comparable_with(self, earlier: Terms) -> Terms:
        """The values, less those that the version of `earlier` could not hold."""
        if VERSION in earlier:
            return self.values
        covered = {key: value for key, value in self.values.items() if not is_later_term(key)}
        for key in [key for key, value in covered.items() if value == PRESENT]:
            if any(old.startswith(f"{key}.") for old in earlier):
                del covered[key]
        return covered | self.first_items

    def changes_since(self, earlier: Terms) -> list[str]:
        """A key that a later vlmcal adds is no change while it keeps its default."""
        now = self.comparable_with(earlier)
        keys = earlier.keys() | (now.keys() & (self.stated | self.first_items.keys()))
        return sorted(key for key in keys if earlier.get(key, ...) != now.get(key, ...))


def is_later_term(key: str) -> bool:
    """Whether the first version of the terms has nothing like this key."""
    return any(fnmatchcase(key, form) for forms in FIRST_VERSION_LACKS.values() for form in forms)


def _settings(value: Any, dumped: Any, default: Any, key: str) -> Iterator[tuple[str, Any, bool]]:
    """Each term under `key`, with its value and whether that differs from its default."""
    prefix = f"{key}." if key else ""
    if isinstance(value, BaseModel):
        if key and not isinstance(default, BaseModel):
            yield key, PRESENT, True  # or else `{}` would leave no trace
            if isinstance(value, Sampling):  # a model's own keys override even at their defaults
                yield prefix + NAMES, sorted(value.model_fields_set), True
        unlocked = UNLOCKED.get(type(value), set())
        for name, field in type(value).model_fields.items():
            if name not in unlocked:
                usual = field.get_default(call_default_factory=True)
                yield from _settings(getattr(value, name), dumped[name], usual, prefix + name)
        for name, extra in (value.model_extra or {}).items():  # the prompts of plug-ins
            yield prefix + name, extra, True
    elif isinstance(value, dict):
        # The order of entries orders rows, and so moves a resample. Splits have a fixed order.
        by_split = key.startswith("datasets.") and {"split", "sample"} & {*key.split(".")[-2:]}
        yield prefix + NAMES, sorted(dumped) if by_split else list(dumped), value != default
        for (name, entry), (written, own) in zip(value.items(), dumped.items(), strict=True):
            usual = default.get(name, ...) if isinstance(default, dict) else ...
            yield from _settings(entry, own, usual, prefix + written)
    else:
        yield key, dumped, value != default


def _plugin_terms(study: Study) -> Terms:
    """Plug-ins count by their code, so their files may move."""
    terms: Terms = {}
    for plugin in study.used_plugins:
        key, kind = f"{PLUGINS}.{plugin.kind}.{plugin.name}", registry.KINDS[plugin.kind]
        terms[f"{key}.code"] = plugin_digest(plugin)
        if kind in SET_BY_NAME:
            terms[f"{key}.settings"] = study.chosen(kind, [plugin.name])[plugin.name]
    return terms


def _import_terms(imports: dict[str, Summary]) -> Terms:
    """An import counts by the bytes that each model's rows come from, so its files may move."""
    return {
        f"outputs.{name}.{run.model}.{run.strategy}": sorted(summary.files[f] for f in run.files)
        for name, summary in imports.items()
        for run in summary.runs
    }


def _splits(items: dict[str, pl.DataFrame]) -> Iterator[tuple[str, pl.DataFrame]]:
    for dataset, frame in items.items():
        for (split,), part in frame.partition_by("split", as_dict=True).items():
            yield f"items.{dataset}.{split or 'none'}", part


def _column_digests(key: str, items: pl.DataFrame) -> Terms:
    """Digest each column in any order of rows. An empty one is no term, and breaks no lock."""
    items, digests = items.sort("item_id"), {}
    for column in items.drop(*UNLOCKED_COLUMNS, "split"):
        cells = zip(items["item_id"].to_list(), column.to_list(), strict=True)
        if filled := [cell for cell in cells if cell[1] not in (None, "", [])]:
            digests[f"{key}.{column.name}"] = digest(filled)
    return digests
