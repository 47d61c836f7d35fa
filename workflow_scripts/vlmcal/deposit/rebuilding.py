"""Compute a deposit's results again, and compare them with those that it holds."""

import platform
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from pydantic import BaseModel

from vlmcal.deposit import archive, manifest
from vlmcal.deposit.comparing import difference
from vlmcal.deposit.manifest import RESULTS, Manifest
from vlmcal.deposit.replay import Order, replay
from vlmcal.digests import file_digest, visible_files
from vlmcal.errors import InputError, bullets
from vlmcal.provenance import ledger, sidecar

FORMAT_VERSION = 1
UNPACKED, SUMMARY = "deposit", "rebuild.json"
PICTURES_AND_PAGES = (".png", ".pdf", ".html")


class Rebuilt(BaseModel):
    """What a rebuild found. Files are named relative to its folder."""

    format_version: int = FORMAT_VERSION
    study: str
    deposit_sha256: str
    sealed: bool
    packages: dict[str, str | None]  # their versions here
    other_versions: list[str]  # a sentence for each that is not the deposit's
    equal: list[str]
    different: dict[str, str]
    copied: dict[str, list[str]]  # the files of each sort

    @property
    def agrees(self) -> bool:
        """Other versions may draw the same numbers otherwise."""
        excused = PICTURES_AND_PAGES if self.other_versions else ()
        return all(name.endswith(excused) for name in self.different)


def rebuild(file: Path, out: Path, *, runs_plugins: bool) -> Rebuilt:
    if out.is_symlink() and not out.exists():
        raise InputError(f"{out} is a link that leads nowhere. Give --out a new folder.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is in use, and nothing is overwritten. Give --out a new folder.")
    out = out.resolve()
    with archive.opened(file) as packed:
        is_there = manifest.FILE in packed.namelist()
        described = manifest.read_manifest(packed.read(manifest.FILE) if is_there else b"", file)
        if not runs_plugins:
            _refuse_plugins(described, file)
        with _emptied_on_failure(out):
            archive.unpack(packed, out / UNPACKED)
            found = _compute(described, out, file_digest(file), runs_plugins=runs_plugins)
            (out / SUMMARY).write_text(found.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return found


def _refuse_plugins(described: Manifest, file: Path) -> None:
    files = {name for step in described.steps for name in step.plugin_files}
    packages = {name for step in described.steps for name in step.plugin_packages}
    if needed := [*sorted(files), *(f"the installed package {own}" for own in sorted(packages))]:
        raise InputError(
            f"the results in {file} were computed with plug-ins, which are programs that can do "
            f"all that you can:{bullets(needed)}\nNothing was run. Read them, with the files "
            "beside them in the zip, and add --trust-plugins if you consent to run them."
        )


@contextmanager
def _emptied_on_failure(out: Path) -> Iterator[None]:
    was_there = out.exists()
    try:
        out.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException as error:
        for made in list(out.iterdir()) if out.is_dir() else ():
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        if out.is_dir() and not was_there:
            out.rmdir()
        if isinstance(error, OSError):
            raise InputError(f"cannot write {error.filename or out}: {error.strerror}.") from None
        raise


def _compute(described: Manifest, out: Path, digest: str, *, runs_plugins: bool) -> Rebuilt:
    kept = out / UNPACKED / RESULTS
    outputs = [name for step in described.steps for name in step.outputs]
    if any(name.partition("/")[0].lower() in (UNPACKED, SUMMARY) for name in outputs):
        raise InputError(f"the deposit was edited: a step in {manifest.FILE} would overwrite it.")
    first = {file for name in outputs for file in _files(kept, name)}
    others = [name for name in visible_files(kept) if name not in first]
    records = {name for name in others if _is_record(name)}
    taken = [name for name in others if name.startswith("work/") and name not in records]
    for name in (*records, *taken):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(kept / name, out / name)

    here = {name: _version(name) for name in described.packages}
    other_versions = [
        f"{name} is {here[name] or 'not installed'} here, and was {' or '.join(versions)}"
        for name, versions in described.packages.items()
        if versions != [here[name]]
    ]
    if described.templates != manifest.templates_digest():
        other_versions.append("vlmcal's templates of pages, or its published numbers, differ")
    order = Order(
        deposit=out / UNPACKED, results=out, steps=described.steps, runs_plugins=runs_plugins
    )
    outcome = replay(order, out)
    if outcome.other_code:
        other_versions.append(f"the code of these rules differs: {', '.join(outcome.other_code)}")
    if outcome.failure:
        raise InputError(
            f"{outcome.failure}{bullets(other_versions)}\nInstall the vlmcal and the packages that "
            "the deposit's README.md names, and try again."
        )

    # The largest intermediate frames are not deposited, and so have nothing to be compared with.
    again = {f for name in outputs if (kept / name).exists() for f in _files(out, name)}
    again |= {f for name in outputs if not name.startswith("work/") for f in _files(out, name)}
    compared = {name: difference(kept / name, out / name) for name in sorted(first | again)}
    different = {name: found.words for name, found in compared.items() if found}
    unmade = set(others) - records - set(taken)
    different |= dict.fromkeys(sorted(unmade), "no step of the deposit computes it")
    copied = defaultdict(list)
    raw = visible_files(out / UNPACKED / manifest.STORE)
    for name in (*(f"{manifest.STORE}/{n}" for n in raw), *(f"{RESULTS}/{n}" for n in taken)):
        if not _is_record(name):
            copied[described.copied.get(name, name)].append(f"{UNPACKED}/{name}")
    return Rebuilt(
        study=described.study,
        deposit_sha256=digest,
        sealed=described.sealed,
        packages=here,
        other_versions=other_versions,
        equal=[name for name, found in compared.items() if not found],
        different=different,
        copied=copied,
    )


def _is_record(name: str) -> bool:
    is_entry = name.startswith(f"{ledger.FOLDER}/") and name.endswith(".json")
    return is_entry or name.endswith(sidecar.SUFFIX)


def _files(folder: Path, name: str) -> list[str]:
    if (folder / name).is_dir():
        return [f"{name}/{own}" for own in visible_files(folder / name)]
    return [name] if (folder / name).exists() else []


def _version(package: str) -> str | None:
    try:
        return platform.python_version() if package == "python" else metadata.version(package)
    except (metadata.PackageNotFoundError, ValueError):
        return None
