"""Fills the submitter's variables into a job, and leaves all other text as it is.

KubeRay pastes the job into a Bash script, so manifests pass secrets through the submitter's variables.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
FILE = re.compile(r"\$\((?:cat +|< *)(/[\w./-]+)\)")
"""Stands for a file's content. Among the submitter's variables, a file has its path as its name."""
_IN_DATA = re.compile(
    rf"\$?(?:\$({_NAME})|\$\(([\w.-]+)\)|{FILE.pattern}|\$\{{({_NAME})(?:(:?-)((?:\$\{{\w+\}}|[^{{}}])*))?\}})"
)
_FOR_KUBERNETES = re.compile(rf"\$\$(?=(\()|\{{?({_NAME})|)|\$\(([\w.-]+)\)")
_EXPANSIONS = (
    rf"(?P<escaped>\\\$(?:{_NAME}|\{{{_NAME}\}}))|\\.|\$\$|(?P<file>{FILE.pattern})|(?P<open>\$\()"
    rf"|(?P<variable>\$(?:\{{#?)?{_NAME})"
)
_IN_QUOTES = re.compile(rf'{_EXPANSIONS}|(?P<close>")|.', re.DOTALL)
_IN_HERE_DOCUMENT = re.compile(rf"{_EXPANSIONS}|.", re.DOTALL)
_OUTSIDE_QUOTES = re.compile(
    r"""(?P<quoted_operator>(?<=\s)(?:\\&\\&|\\\|\\\||'(?:&&|\|\|)'|"(?:&&|\|\|)")(?=\s))"""
    rf"""|{_EXPANSIONS}|(?P<quote>")|(?P<single>'[^']*')|(?P<close>\))|(?<!\S)#[^\n]*"""
    r"|(?P<bash>\$'(?:[^'\\]|\\.)*'|\{(?=[^\s{}]*(?:,|\.\.)[^\s{}]*\}))"
    r"|(?P<operator><<|[;&|<>(]|\n(?=\s*\S))|.",
    re.DOTALL,
)
_ONLY_IN_BASH = re.compile(rf"\$(?:\{{{_NAME}(?:[/^,]|:[^-=+?])|\{{?(?:RANDOM|E?UID)\b)")
_QUOTED_VARIABLE = re.compile(rf"\$(?:{_NAME}|\{{{_NAME}\}})")
_STARTS_A_SHELL = re.compile(r"\b(?:ba|da|z)?sh +(?:-\w+ +)*-\w*c\b")
# Every container has these, and a script that extends or changes one means that of its own shell.
_OF_THE_PROCESS = {"HOME", "HOSTNAME", "LD_LIBRARY_PATH", "OLDPWD", "PATH", "PWD", "PYTHONPATH", "SHLVL"}


def filled_request(request: dict[str, Any], variables: Mapping[str, str], *, old_ray: bool) -> dict[str, Any]:
    """Returns the request for Ray's Jobs API, with the submitter's `variables` filled in.

    `old_ray` says that `ray job submit` of this version drops quotes, which manifests for it rely on.
    """
    environment = request.get("runtime_env", {})
    given = environment.get("env_vars")
    own = given if isinstance(given, dict) else {}
    # In `TOKEN: $TOKEN`, the job's own variable is defined by the submitter's.
    first = {name: str(_filled(own[name], variables)) for name in own.keys() & variables.keys()}
    winning = {**variables, **first}
    filled = dict(request)
    for key in request.keys() & {"runtime_env", "metadata", "entrypoint_resources"}:
        filled[key] = _filled(request[key], winning, own)
    if own:
        filled["runtime_env"]["env_vars"].update(first)
    text = _as_kubernetes_expands(request["entrypoint"], winning, own)
    only_here = {name: value for name, value in variables.items() if name not in own}
    return {**filled, "entrypoint": _for_rays_shell(text, only_here, old_ray=old_ray)}


def _filled(data: Any, variables: Mapping[str, str], own: Mapping[str, str] | None = None) -> Any:
    """Returns JSON data with the variables filled into each string."""

    def value(match: re.Match[str]) -> str:
        name, operator, default = next(filter(None, match.groups())), match[5], match[6]
        found = variables.get(name)
        if operator and name not in (own or ()) and (found is None or (not found and operator == ":-")):
            return str(_filled(default, variables, own))
        return match[0] if found is None else found

    if isinstance(data, dict):
        return {_filled(key, variables, own): _filled(each, variables, own) for key, each in data.items()}
    if isinstance(data, list):
        return [_filled(each, variables, own) for each in data]
    return _IN_DATA.sub(value, data) if isinstance(data, str) else data


def _as_kubernetes_expands(text: str, variables: Mapping[str, str], own: Mapping[str, str]) -> str:
    """Replaces `$(NAME)`, even in quotes. `$$` becomes `$` only where it is plainly the escape for that."""

    def value(match: re.Match[str]) -> str:
        if match[3]:
            return variables.get(match[3], match[0])
        return "$" if match[1] or match[2] in variables or match[2] in own else "$$"

    return _FOR_KUBERNETES.sub(value, text)


def end_of_first_command(text: str) -> int:
    """Returns where an entrypoint's first operator or line break is, or else its length."""
    return next((match.start() for kind, match in _tokens(text) if kind == "operator"), len(text))


def _for_rays_shell(text: str, variables: Mapping[str, str], *, old_ray: bool) -> str:
    """Returns the entrypoint after assignments of the variables that it uses, so no value is read as code."""
    tokens, first_command = list(_tokens(text)), end_of_first_command(text)
    is_script = first_command < len(text)
    unquote = old_ray and not is_script and not _STARTS_A_SHELL.search(text)
    assigned: dict[str, str] = {}

    def holding(value: str) -> str:
        name = f"submitter_{len(assigned)}"
        assigned[name] = value
        return name

    def if_set(written: str) -> str:
        return f"${{{written.strip('${}')}-${holding(written)}}}"

    def rewritten(kind: str, token: str) -> str:
        name = token.lstrip("${#")
        if kind == "variable" and name in variables and not is_script:
            # Under its own name, it would also replace the head's variable in the program's environment.
            return token[: -len(name)] + holding(variables[name])
        if kind == "variable" and name in variables and name not in _OF_THE_PROCESS:
            assigned[name] = variables[name]  # The script may assign it anew.
        if kind == "file" and (path := FILE.sub(r"\1", token)) in variables:
            return f"${{{holding(variables[path])}}}"
        if kind == "single" and unquote:
            return _QUOTED_VARIABLE.sub(lambda match: f"'\"{if_set(match[0])}\"'", token)
        if kind == "escaped" and unquote:
            return if_set(token[1:])
        return token.replace("\\", "").strip("'\"") if kind == "quoted_operator" and unquote else token

    command = "".join(rewritten(kind, match[0]) for kind, match in tokens)
    command = "".join(f"{name}={shlex.quote(value)}; " for name, value in assigned.items()) + command
    needs_bash = any(
        kind == "bash" or (kind == "variable" and _ONLY_IN_BASH.match(text, match.start()))
        for kind, match in tokens
        if match.start() < first_command
    )
    return f"bash -c {shlex.quote(command)}" if needs_bash else command


def _tokens(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Yields all of a shell's text in pieces, each with the name of the pattern's group that it matches."""
    position, patterns = 0, [_OUTSIDE_QUOTES]
    while match := patterns[-1].match(text, position):
        kind, position = match.lastgroup or "", match.end()
        yield "" if kind == "operator" and len(patterns) > 1 else kind, match
        if match[0] == "<<":
            patterns = [_IN_HERE_DOCUMENT]
        elif kind == "quote":
            patterns.append(_IN_QUOTES)
        elif kind == "open" or (match[0] == "(" and kind and len(patterns) > 1):
            patterns.append(_OUTSIDE_QUOTES)
        elif kind == "close" and len(patterns) > 1:
            patterns.pop()
