"""Everything that can be added to vlmcal, by kind and name.

Built-ins, a study's plug-in files and installed packages all register by the same decorators. This
module imports none of them by name, so a job's code digest covers only those that the job uses.
"""

import pkgutil
import re
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module, metadata
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

from vlmcal.errors import InputError, suggest
from vlmcal.paths import with_home

if TYPE_CHECKING:
    from vlmcal.analyses.analysis import Analysis
    from vlmcal.calibration.fitting import Calibrator
    from vlmcal.data.formats.format import Format
    from vlmcal.engine.backends.backend import Backend
    from vlmcal.scores.score import Score
    from vlmcal.strategies.strategy import Strategy
    from vlmcal.study.schema import Study

ENTRY_POINTS = "vlmcal.plugins"
OwnSettings = dict[str, Any]  # the values of an extension's `Settings`, as JSON
Chosen = dict[str, OwnSettings]  # some extensions of one kind, by name


class Extension:
    """The base of every kind. A class with a nested `Settings` gets their values as `settings`."""

    name: ClassVar[str]  # set when it is registered
    position: ClassVar[int] = 1000  # wherever several are listed, the lowest comes first
    Settings: ClassVar[Any] = None
    settings: Any = None

    @classmethod
    def settings_in(cls, study: "Study") -> OwnSettings:
        """What the study says of this extension's settings."""
        return study.settings.get(cls.name, {})

    @classmethod
    def adapt(cls, given: type) -> type:
        """The class to register in place of one that does not derive from this base."""
        raise InputError(f"it must derive from vlmcal.{cls.__name__}.")

    @classmethod
    def check_declaration(cls) -> None:
        """Raise an InputError if the class cannot serve as it is declared."""

    def try_out(self, study: "Study") -> None:
        """Run on made-up data, so that a plug-in's fault shows before any model is loaded."""


Kind = TypeVar("Kind", bound=Extension)
Given = TypeVar("Given", bound=type)


class PluginError(InputError):
    """A fault in a plug-in. The message already names the plug-in and its file."""


@dataclass(frozen=True)
class Source:
    """A plug-in file as a study names it, or an entry point of an installed package."""

    name: str
    package: str | None = None  # the name and version of an installed package


@dataclass(frozen=True)
class Registered:
    kind: str
    name: str
    given: type  # the class as it was written
    extension: type[Extension]
    source: Source | None  # None for a built-in, and for a class that a program registers itself

    @property
    def is_built_in(self) -> bool:
        return self.given.__module__.startswith("vlmcal.")

    @property
    def file(self) -> str:
        return getattr(sys.modules.get(self.given.__module__), "__file__", None) or "this program"

    def __str__(self) -> str:
        return f"the {self.kind} '{self.name}' in {self.file}"

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Whatever a plug-in raises becomes a message with its name, file and line."""
        try:
            yield
        except (Exception, SystemExit) as error:
            if self.is_built_in or isinstance(error, PluginError):
                raise
            raise PluginError(f"{self}{_line(error, self.file)}: {_cause(error)}") from error


class Registry(Generic[Kind]):
    """The extensions of one kind. Calling it with a name gives the decorator that registers one."""

    def __init__(self, kind: str, base: str, package: str, *, in_folders: bool = False) -> None:
        """The built-ins are found in `package`, as its modules or else as its folders."""
        self.kind, self._base, self._package, self._in_folders = kind, base, package, in_folders
        self._entries: dict[str, Registered] = {}
        self._has_built_ins = False

    def __call__(self, name: str) -> Callable[[Given], Given]:
        if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_]{0,59}", name)):
            raise InputError(
                f"register.{self.kind} takes a name of lower-case letters, digits and underscores, "
                f'as in @vlmcal.register.{self.kind}("mine"), and not {name!r}.'
            )

        def register(given: Given) -> Given:
            if not isinstance(given, type):
                raise InputError(f"the {self.kind} '{name}' must be a class.")
            self._add(name, given)
            return given

        return register

    def entries(self) -> list[Registered]:
        """The built-ins, and then the plug-ins that are loaded."""
        self._find_built_ins()
        return sorted(
            self._entries.values(),
            key=lambda own: (not own.is_built_in, own.extension.position, own.name),
        )

    def names(self, where: Callable[[type[Kind]], object] = bool) -> list[str]:
        return [entry.name for entry in self.entries() if where(self[entry.name])]

    def built_ins(self) -> list[type[Kind]]:
        return [self[entry.name] for entry in self.entries() if entry.is_built_in]

    def __contains__(self, name: str) -> bool:
        self._find_built_ins()
        if name not in self._entries:
            load_installed()
        return name in self._entries

    def entry(self, name: str) -> Registered:
        if name not in self:
            raise InputError(f"unknown {self.kind} {name!r}. {suggest(str(name), self.names())}")
        return self._entries[name]

    def __getitem__(self, name: str) -> type[Kind]:
        return cast("type[Kind]", self.entry(name).extension)

    def make(self, name: str, settings: Mapping[str, Any] | None = None) -> Kind:
        """An instance of the extension, with its own settings."""
        with self.entry(name).named_in_errors():
            made = self[name]()
            if made.Settings is not None:
                made.settings = made.Settings.model_validate(settings or {})
        return made

    def checked_settings(self, name: str, given: Mapping[str, Any]) -> OwnSettings:
        """The values of all the extension's own settings, with their defaults and their types."""
        schema = self[name].Settings
        if schema is None and given:
            raise InputError(f"the {self.kind} '{name}' has no settings. Remove them.")
        return {} if schema is None else dict(schema.model_validate(given).model_dump(mode="json"))

    def forget(self, source: Source) -> None:
        self._entries = {name: own for name, own in self._entries.items() if own.source != source}

    def _add(self, name: str, given: type) -> None:
        module, _, base_name = self._base.rpartition(".")
        base = getattr(import_module(f"vlmcal.{module}"), base_name)
        source = _loading[-1] if _loading else None
        entry = Registered(self.kind, name, given, base, source)
        if not entry.is_built_in:
            self._find_built_ins()
        with entry.named_in_errors():
            # A file may be loaded again, and a notebook's cell may be run again.
            if (held := self._entries.get(name)) and not _is_same(held, entry):
                owner = "vlmcal itself" if held.is_built_in else held.file
                raise InputError(f"that name is already in use, by {owner}. Choose another.")
            extension = cast(
                "type[Extension]", given if issubclass(given, base) else base.adapt(given)
            )
            if vars(extension).get("name", name) != name:
                raise InputError("a class takes one name. Derive another class for this one.")
            extension.name = name
            if not (extension.Settings is None or hasattr(extension.Settings, "model_validate")):
                raise InputError("its Settings must derive from vlmcal.Settings.")
            extension.check_declaration()
        source = None if entry.is_built_in else source
        self._entries[name] = Registered(self.kind, name, given, extension, source)

    def _find_built_ins(self) -> None:
        if self._has_built_ins:
            return
        self._has_built_ins = True
        package = import_module(f"vlmcal.{self._package}")
        for module in pkgutil.iter_modules(package.__path__):
            if module.ispkg == self._in_folders:
                import_module(f"{package.__name__}.{module.name}")


format: "Registry[Format]" = Registry("format", "data.formats.format.Format", "data.formats")
backend: "Registry[Backend]" = Registry(
    "backend", "engine.backends.backend.Backend", "engine.backends", in_folders=True
)
strategy: "Registry[Strategy]" = Registry("strategy", "strategies.strategy.Strategy", "strategies")
score: "Registry[Score]" = Registry("score", "scores.score.Score", "scores")
calibrator: "Registry[Calibrator]" = Registry(
    "calibrator", "calibration.fitting.Calibrator", "calibration.calibrators"
)
analysis: "Registry[Analysis]" = Registry(
    "analysis", "analyses.analysis.Analysis", "analyses", in_folders=True
)
KINDS: dict[str, Registry[Any]] = {
    own.kind: own for own in (format, backend, strategy, score, calibrator, analysis)
}

_loading: list[Source] = []
_files: dict[Source, tuple[Path, bytes]] = {}  # the plug-in files that are loaded
_folders: dict[Path, list[str]] = {}  # what each of them has put on `sys.path`
_may_load_installed = True


def load_files(names: list[str], folder: Path) -> None:
    """Run these plug-in files, in place of those that were loaded before."""
    wanted = {}
    for name in names:
        file = (folder / with_home(name)).absolute()
        if not (file.suffix == ".py" and file.is_file()):
            raise PluginError(
                f"the plug-in {file} is missing, or is not a Python file. Correct its path."
            )
        wanted[Source(name)] = file, file.read_bytes()
    if wanted == _files:
        return
    for source in _files:
        _forget(source)
    _take_folders_off_path()
    _files.clear()
    _folders.clear()
    for number, (source, (file, content)) in enumerate(wanted.items()):
        _files[source] = file, b""  # so that a file which fails is forgotten, and then run again
        with _registering(source, f"the plug-in {file}", str(file)):
            _run_file(f"vlmcal_plugin_{number}_{file.stem.replace('.', '_')}", file, content)
        _files[source] = file, content


def loaded_source(file: Path) -> bytes:
    """A plug-in file as it was when it was run, or any other file as it is now."""
    return dict(_files.values()).get(file) or file.read_bytes()


def import_folders(file: Path) -> list[Path]:
    """The folders that a plug-in file put on `sys.path` when it was run."""
    return [Path(folder).absolute() for folder in _folders.get(file, [])]


def refuse_installed() -> None:
    """From now on, a name that vlmcal does not know loads no installed package in this process."""
    global _may_load_installed
    _may_load_installed = False


@cache
def load_installed() -> None:
    """Import every package that has an entry point in the group `vlmcal.plugins`."""
    for point in metadata.entry_points(group=ENTRY_POINTS) if _may_load_installed else ():
        package = f"{point.dist.name} {point.dist.version}" if point.dist else point.name
        what = f"the plug-in '{point.name}' ({point.value}) of the installed package {package}"
        with _registering(Source(point.value, package), what, None):
            point.load()


@contextmanager
def _registering(source: Source, what: str, file: str | None) -> Iterator[None]:
    _loading.append(source)
    try:
        yield
    except (Exception, SystemExit) as error:
        _forget(source)
        if isinstance(error, PluginError):
            raise
        raise PluginError(
            f"{what} could not be loaded{_line(error, file)}: {_cause(error)}"
        ) from error
    finally:
        _loading.pop()


def _run_file(name: str, file: Path, content: bytes) -> None:
    """Like a script, it can import the modules beside it, though they hide no installed one.

    It runs without the other files' folders, as it does in a job that needs no other plug-in.
    """
    others = _take_folders_off_path()
    before = Counter(sys.path)
    sys.path.append(str(file.parent))
    sys.modules[name] = module = module_from_spec(ModuleSpec(name, None))
    module.__file__ = str(file)
    try:
        exec(compile(decode_source(content), file, "exec", dont_inherit=True), vars(module))
    finally:
        _folders[file] = list((Counter(sys.path) - before).elements())
        sys.path += others


def _take_folders_off_path() -> list[str]:
    folders = [folder for own in _folders.values() for folder in own]
    for folder in folders:
        with suppress(ValueError):
            del sys.path[-1 - sys.path[::-1].index(folder)]
    return folders


def _forget(source: Source) -> None:
    for own in KINDS.values():
        own.forget(source)


def _is_same(a: Registered, b: Registered) -> bool:
    return (a.file, a.given.__qualname__) == (b.file, b.given.__qualname__)


def _line(error: BaseException, file: str | None) -> str:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    return f", line {lines[-1]}" if lines else ""


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
