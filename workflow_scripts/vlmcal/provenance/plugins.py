"""What a job records of its plug-ins, and the check that it runs those that were planned."""

from pathlib import Path

from typing_extensions import TypedDict  # which pydantic needs before Python 3.12

from vlmcal import registry
from vlmcal.errors import InputError
from vlmcal.provenance.code import plugin_digest


class PluginRecord(TypedDict):
    kind: str
    name: str
    source: str  # a file as the study names it, or the entry point of an installed package
    package: str | None  # the name and version of that package
    digest: str


def record_of(plugin: registry.Registered) -> PluginRecord:
    if plugin.source is None:
        raise InputError(f"{plugin} is in no file that the study names. Add it to 'plugins'.")
    return {
        "kind": plugin.kind,
        "name": plugin.name,
        "source": plugin.source.name,
        "package": plugin.source.package,
        "digest": plugin_digest(plugin),
    }


def describe(plugin: PluginRecord) -> str:
    package = f" of {plugin['package']}" if plugin["package"] else ""
    where = f"{plugin['source']}{package} (code {plugin['digest'][:12]})"
    return f"the {plugin['kind']} '{plugin['name']}' in {where}"


def load_planned(planned: list[PluginRecord], study_folder: Path) -> None:
    """Load a job's plug-ins, and refuse any whose code is no longer what planning saw."""
    if files := [own["source"] for own in planned if own["package"] is None]:
        registry.load_files(list(dict.fromkeys(files)), study_folder)
    for own in planned:
        kind = registry.KINDS[own["kind"]]
        if own["name"] not in kind or plugin_digest(kind.entry(own["name"])) != own["digest"]:
            raise InputError(
                f"the {own['kind']} '{own['name']}' in {own['source']} changed after this run "
                "began, or is not installed where this job runs. Run the study again."
            )
