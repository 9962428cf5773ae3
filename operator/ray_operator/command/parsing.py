"""Command lines in the syntax of Go's flag package: one dash or two, and `--flag=false`."""

import argparse
import difflib
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NoReturn

from controller_runtime.errors import FatalError
from ray_api.validation.syntax import is_dns_label

_TRUE = ("1", "t", "T", "true", "TRUE", "True")
_FALSE = ("0", "f", "F", "false", "FALSE", "False")


class UsageError(FatalError):
    """The command line is wrong. `problem` says how, without the `advice` on where to look."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__("; ".join(filter(None, (problem, advice))))
        self.problem = problem


class Parser(argparse.ArgumentParser):
    """Raises UsageError where argparse would print its usage and exit."""

    def __init__(self, prog: str, description: str, *, commands: Sequence[str] = (), **options: Any) -> None:
        super().__init__(prog=prog, description=description, allow_abbrev=False, **options)
        self._commands = commands

    def add_switch(self, flag: str, **options: Any) -> None:
        self.add_argument(flag, nargs="?", const=True, type=boolean, metavar="BOOL", **options)

    @property
    def flags(self) -> list[str]:
        return [flag for flag in self._option_string_actions if flag.startswith("--")]

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        parsed, unknown = self.parse_leniently(arguments)
        if unknown:
            word = unknown[0].partition("=")[0]
            if word.startswith("-"):
                self.error(f"unknown flag {word}{suggestion('--' + word.lstrip('-'), self.flags)}")
            if word in self._commands:
                self.error(f"put {word} before the flags")
            self.error(f"unexpected argument {word!r}{suggestion(word, self._commands)}")
        return parsed

    def parse_leniently(self, arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
        """Return the parsed flags and the unrecognised arguments, instead of failing on those."""
        flags = self.flags
        doubled = [
            # argparse would take a misspelt `-health-...` for `-h` with a value.
            f"-{word}" if f"-{word.partition('=')[0]}" in flags or re.match("-h.", word) else word
            for word in arguments
        ]
        # KubeRay's chart ends the arguments with "" when it has no feature gates to pass.
        if doubled[-1:] == [""] and not (len(doubled) > 1 and self._needs_value(doubled[-2])):
            doubled.pop()
        return self.parse_known_args(doubled)

    def _needs_value(self, word: str) -> bool:
        action = self._option_string_actions.get(word)
        return action is not None and action.nargs is None

    def error(self, message: str) -> NoReturn:
        raise UsageError(message.removeprefix("argument "), f"see `{self.prog} --help`")


def nearest(word: str, known: Iterable[str], *, likeness: float = 0.6) -> str | None:
    """Return the known name that `word` is most likely a misspelling of, ignoring case, or None."""
    names = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word[:100].lower(), names, n=1, cutoff=likeness)
    return names[matches[0]] if matches else None


def misspelt(word: str, known: Collection[str]) -> str | None:
    """Return the known name of which `word` is so likely a misspelling that it must not be ignored."""
    return None if word in known else nearest(word, known, likeness=0.75)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a "did you mean" hint to append to an error about `word`, or "" if no name is close."""
    meant = nearest(word, known)
    return f" (did you mean {meant}?)" if meant else ""


def boolean(text: str) -> bool:
    if text not in _TRUE + _FALSE:
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text in _TRUE


def image(text: str) -> str:
    if not re.fullmatch(r"[\w.:/@\[\]-]*", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of an image")
    return text


def namespace(text: str) -> str:
    if text and not is_dns_label(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of a namespace")
    return text


def namespaces(text: str) -> tuple[str, ...]:
    """Parse a comma-separated list of namespaces. An empty list means all namespaces."""
    return tuple(dict.fromkeys(namespace(name.strip()) for name in text.split(",") if name.strip()))
