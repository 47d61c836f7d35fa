"""Recognise and replace keys, user names, host names and absolute paths in text.

Settings are searched for any absolute path. Evidence, such as a reply, is searched only for those
that begin like a real one, since a slash means many things there.
"""

import getpass
import os
import platform
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

KEY, ADDRESS, PATH, HOST, USER = "key", "address", "absolute path", "host name", "user name"
STAND_INS = {
    KEY: "removed-key",
    ADDRESS: "https://removed-host.invalid",
    HOST: "removed-host",
    USER: "removed-user",
}
SHORTEST_NAME, SHORTEST_KEY = 3, 6  # anything shorter turns up by chance
SHORTEST_VARIABLE = 12  # of those that the study does not name, and that only sound like a key's
NAMES_OF_NOBODY = {
    *["root", "user", "admin", "guest", "nobody", "test", "app", "dev", "ubuntu", "debian"],
    *["runner", "jovyan", "vscode", "ec2-user", "localhost", "host", "node", "login", "server"],
}
PROSE = {"credit", "note", "reason"}  # settings in which an address is a citation

_KEY_SETTING = r"(?:api|access|secret|private)[_-]?key|token|secret|passw(?:or)?d|authorization"
_KEY_TEXT = r"[\w./+=~-]"
_KEY_FORMS = (
    r"(?<![\w-])(?:sk-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|gh[pousr]_\w{30,}|AKIA[A-Z0-9]{16}"
    r"|AIza[\w-]{35})",
    rf"(?<=Bearer ){_KEY_TEXT}{{16,}}",
    r"(?<=://)[^\s/:@\"']+:[^\s/@\"']+(?=@)",  # a login in an address
)
_KEY_IN_CODE = rf"(?i:{_KEY_SETTING})[\"']?\s*(?::\s*str\s*)?[:=]\s*[\"']{_KEY_TEXT}{{8,}}"
_INNER_ADDRESS = (
    r"https?://(?:(?:10|192\.168|172\.(?:1[6-9]|2\d|3[01]))(?:\.\d+){2,3}"
    r"|[\w.-]+\.(?:local|internal|lan|corp|intranet)|(?!localhost\b)[\w-]+(?=[:/]))(?![\w.-])"
)
_INNER_HOST = r"(?<=\w@)[\w.-]+\.(?:local|internal|lan|corp|intranet)(?![\w-]|\.\w)"
_HOME_OF = r"(?<![\w.])/(?:home|Users)/([\w.-]*\w)"
_REST = r"[^\s\"'<>,;()\[\]{}|]*"  # of a path or an address
_ROOTS = "home|Users|root|tmp|mnt|media|scratch|data|work|opt|var|srv|usr|gpfs|lustre|nfs|Volumes"
_REAL_PATH = rf"(?<![\w.<~-])(?:/(?:{_ROOTS})/|[A-Za-z]:\\+(?=\w+\\))\w{_REST}"
_ANY_PATH = rf"(?<![\w./:<>~*)\]}}-])(?:~[\w.-]+|/[\w.@+-]+)/[\w.]{_REST}"
_SHARE = rf"(?<![\w\\])\\\\[\w.-]{{3,}}\\\w{_REST}"  # a Windows network folder
_WHOLE_PATH = re.compile(r"(?:/[^/\s]+/|~[\w.-]+/|[A-Za-z]:[\\/]\w[\w .-]*[\\/])[^\n]+")


class Found(NamedTuple):
    kind: str
    text: str

    def __str__(self) -> str:
        shown = f"{self.text[:4]}..." if self.kind == KEY else self.text
        return f"the {self.kind} {shown!r}"


class Private:
    """What must not leave this machine. `allowed` holds what the user has called harmless."""

    def __init__(self, allowed: Iterable[str] = ()) -> None:
        self._allowed = {text.lower() for text in allowed}
        self._known: dict[str, set[str]] = {kind: set() for kind in (*STAND_INS, PATH)}
        self._patterns: dict[bool, re.Pattern[str]] = {}
        self._folders: dict[str, int] = {}

    def learn_this_machine(self, *places: Path) -> None:
        self._add(HOST, platform.node())
        with suppress(KeyError, OSError):  # an account without a name, as in some containers
            self._add(USER, getpass.getuser())
        for place in (Path.home(), *places):
            self._add(PATH, str(place.absolute()))
            self._add(PATH, str(place.resolve()))
            with suppress(KeyError, OSError):
                self._add(USER, place.owner())
        for name, value in os.environ.items():
            is_key = re.search(rf"(?i)(?:^|_)(?:key|{_KEY_SETTING})$", name)
            if is_key and len(value) >= SHORTEST_VARIABLE:
                self._add(KEY, value.strip())

    def learn_from(self, value: Any, key: str = "") -> None:
        """Note what a study, a lock or a job's record holds, to know it wherever else it stands."""
        for user in re.findall(_HOME_OF, value) if isinstance(value, str) else ():
            self._add(USER, user)
        if isinstance(value, dict):
            for name, own in value.items():
                self.learn_from(own, str(name).rpartition(".")[2].lower())
        elif isinstance(value, list):
            for own in value:
                self.learn_from(own, key)
        elif not isinstance(value, str) or key in PROSE:
            return
        elif key == "api_key_env":
            self._add(KEY, os.environ.get(value, "").strip())
        elif re.search(rf"(?:^|[_-])(?:{_KEY_SETTING})$", key):
            if token := re.fullmatch(r"(?:Bearer |Basic )?([^\s<>{}\[\]]+)", value):
                self._add(KEY, token[1])
        elif re.fullmatch(r"https?://\S+", value):
            self._add(ADDRESS, value.rstrip("/"))
        elif key in ("host", "hostname"):
            self._add(HOST, value)
        elif key in ("user", "username") and " " not in value:
            self._add(USER, value)
        elif _WHOLE_PATH.fullmatch(value) or (value.startswith("/") and os.path.isdir(value)):  # noqa: PTH112
            self._add(PATH, value)

    def find(self, text: str, *, is_code: bool = False) -> Iterator[Found]:
        for match in self._pattern(any_path=is_code).finditer(text):
            if not self._is_allowed(found := _found(match)):
                yield found
        for match in re.finditer(_KEY_IN_CODE, text) if is_code else ():
            if not self._is_allowed(found := Found(KEY, re.split("[\"']", match[0])[-1])):
                yield found

    def scrubbed(self, value: Any, kinds: set[str]) -> Any:
        """A JSON value with stand-ins for all that is private. `kinds` gains what was replaced."""
        if isinstance(value, dict):  # a key is a setting's name, unless it is a file's
            return {
                self.scrubbed(key, kinds) if "/" in str(key) else key: self.scrubbed(own, kinds)
                for key, own in value.items()
            }
        if isinstance(value, list):
            return [self.scrubbed(own, kinds) for own in value]
        if not isinstance(value, str):
            return value

        def stand_in(found: Found) -> str:
            if self._is_allowed(found):
                return found.text
            kinds.add(found.kind)
            if found.kind != PATH:
                return STAND_INS[found.kind]
            *folder, name = re.split(r"[/\\]+", found.text.rstrip("/\\"))
            if folder[-1:] in (["home"], ["Users"]):
                name = STAND_INS[USER]
            # Numbering the folders keeps two files of one name apart.
            number = self._folders.setdefault("/".join(folder), len(self._folders) + 1)
            return f"folder-{number}/{self.scrubbed(name, kinds)}"

        if _WHOLE_PATH.fullmatch(value):  # which may hold spaces
            return stand_in(Found(PATH, value))
        return self._pattern(any_path=True).sub(lambda match: stand_in(_found(match)), value)

    def _add(self, kind: str, text: str) -> None:
        texts = {text}
        if kind == PATH:
            parts = text.rstrip("/").split("/")
            texts |= {"/".join(parts[:3])}  # which stands for all that lies below it
            if len(parts) > 2 and parts[1] in ("home", "Users"):
                self._add(USER, parts[2])
        elif kind == ADDRESS:
            with suppress(ValueError):
                self._known[HOST] |= {urlsplit(text).hostname or ""} - {""}
        elif kind == HOST:
            texts |= {text.partition(".")[0]}
        shortest = SHORTEST_KEY if kind == KEY else SHORTEST_NAME
        self._known[kind] |= {
            own
            for own in texts
            if len(own) >= shortest
            and not (kind != KEY and (own.isdigit() or own.lower() in NAMES_OF_NOBODY))
        }
        self._patterns.clear()

    def _is_allowed(self, found: Found) -> bool:
        text = found.text.lower()
        if found.kind == ADDRESS and re.split("[/:]+", text)[1] in self._allowed:
            return True
        is_nested = found.kind in (PATH, ADDRESS)
        return any(
            text == own or (is_nested and own.strip("/") and text.startswith(f"{own.rstrip('/')}/"))
            for own in self._allowed
        )

    def _pattern(self, *, any_path: bool) -> re.Pattern[str]:
        if any_path not in self._patterns:
            # A key is known by its beginning too, since the report's protocol cuts values short.
            beginnings = _any_of({key[:20] for key in self._known[KEY] if len(key) > 20})
            known_path = rf"(?<![\w<-]){_any_of(self._known[PATH])}(?![\w-]){_REST}"
            forms = {
                KEY: [_any_of(self._known[KEY]), f"{beginnings}{_KEY_TEXT}*", *_KEY_FORMS],
                ADDRESS: [_any_of(self._known[ADDRESS]) + _REST, _INNER_ADDRESS + _REST],
                PATH: [known_path, _REAL_PATH, *([_ANY_PATH, _SHARE] if any_path else [])],
                HOST: [_INNER_HOST, _as_word(self._known[HOST])],
                USER: [_as_word(self._known[USER])],
            }
            groups = (f"(?P<{k.replace(' ', '_')}>{'|'.join(own)})" for k, own in forms.items())
            self._patterns[any_path] = re.compile("|".join(groups))
        return self._patterns[any_path]


def _found(match: re.Match[str]) -> Found:
    return Found(str(match.lastgroup).replace("_", " "), match[0])


def _any_of(texts: set[str]) -> str:
    longest_first = sorted(texts, key=lambda text: (-len(text), text))
    return f"(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})"


def _as_word(names: set[str]) -> str:
    return rf"(?<![^\W_])(?i:{_any_of(names)})(?![^\W_])"
