"""Describe a deposit: to people in a README, and to repositories as an RO-Crate."""

import mimetypes
from collections import defaultdict
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from rocrate.model.contextentity import ContextEntity
from rocrate.rocrate import ROCrate

from vlmcal import registry
from vlmcal.deposit.archive import CHECKSUMS
from vlmcal.deposit.draft import Draft
from vlmcal.deposit.manifest import Manifest
from vlmcal.digests import file_digest
from vlmcal.planning.plan import Plan
from vlmcal.provenance.sidecar import Record

README, REQUIREMENTS, METADATA = "README.md", "requirements.txt", "ro-crate-metadata.json"
PROFILE = "1.3"
NO_LICENCE = "No licence was stated, so ask the authors before reusing anything."
MEDIA_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".parquet": "application/vnd.apache.parquet",
    ".md": "text/markdown",
    ".yaml": "application/yaml",
    "": "text/plain",
}
MOST_NAMED = 3  # of the files that share a change


def credits_of(plan: Plan) -> dict[str, str | None]:
    """Who made each data set and import: as the study says, or else as its format does."""
    study = plan.study
    found = {
        name: own.credit or registry.format[own.format].credit
        for name, own in study.datasets.items()
    }
    for name, imported in study.imports.items():
        found[name] = " ".join(filter(None, [found.get(name), imported.credit])) or None
    return found


def changes_in_words(described: Manifest) -> list[str]:
    files = defaultdict(list)
    for name, changes in described.changes.items():
        for change in changes:
            files[change].append(name)
    lines = []
    for change, names in sorted(files.items()):
        names.sort(key=lambda name: (name.endswith(".json"), name))  # records are the least news
        more = f" and {len(names) - MOST_NAMED} more" if names[MOST_NAMED:] else ""
        lines.append(f"{change}: {', '.join(names[:MOST_NAMED])}{more}")
    return lines


def describe(
    draft: Draft, described: Manifest, plan: Plan, records: list[Record], licence: str | None
) -> dict[str, str]:
    """Add the descriptions to a finished draft, and give the digest of each of its files."""
    credits, note = draft.private.scrubbed([credits_of(plan), plan.study.note], set())
    versions = defaultdict(set)
    for record in records:
        for name, version in record["packages"].items():
            versions[name].add(version)
    pins = (f"{n}=={own[-1]}\n" for n, own in described.packages.items() if n != "python")
    draft.write(REQUIREMENTS, "".join(pins))
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    readme = environment.get_template("README.md.j2").render(
        deposit=described,
        note=note,
        credits=credits,
        licence=licence or NO_LICENCE,
        changes=changes_in_words(described),
        copied=list(dict.fromkeys(described.copied.values())),
        versions={name: sorted(own) for name, own in versions.items()},
        commits=sorted({(str(r["git"]["commit"]), bool(r["git"]["dirty"])) for r in records}),
        needs_consent=any(own.plugin_files or own.plugin_packages for own in described.steps),
    )
    draft.write(README, readme)

    digests = {name: file_digest(draft.folder / name) for name in sorted(draft.names)}
    crate = _crate(described, note, credits, licence)
    for name, digest in (*digests.items(), (CHECKSUMS, None)):
        path = PurePosixPath(name)
        properties = {
            "name": path.name,
            "encodingFormat": MEDIA_TYPES.get(path.suffix, "application/octet-stream"),
        }
        if digest:
            properties |= {"sha256": digest, "contentSize": str(draft.add(name).stat().st_size)}
        crate.add_file(dest_path=name, properties=properties)
    crate.metadata.write(draft.folder)
    return digests | {METADATA: file_digest(draft.add(METADATA))}


def _crate(
    described: Manifest, note: str | None, credits: dict[str, str | None], licence: str | None
) -> ROCrate:
    crate = ROCrate(version=PROFILE)

    def work(identifier: str, **properties: str) -> ContextEntity:
        return crate.add(ContextEntity(crate, identifier, {"@type": "CreativeWork", **properties}))

    about = (
        "The replies, scores, tables, figures and provenance of a study of the calibration of "
        "vision-language models, made with vlmcal. 'vlmcal rebuild' computes its results again."
    )
    crate.name, crate.description = described.study, " ".join(filter(None, [note, about]))
    crate.datePublished = described.created
    is_address = bool(licence and licence.startswith(("https://", "http://")))
    crate.license = work(
        licence if licence and is_address else "#licence",
        name=licence or "No licence",
        description=licence or NO_LICENCE,
    )
    crate.root_dataset["isBasedOn"] = [
        work(f"#data-{quote(name)}", name=name, **({"creditText": credit} if credit else {}))
        for name, credit in credits.items()
    ]
    return crate
