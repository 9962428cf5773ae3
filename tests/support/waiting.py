"""Wait for conditions, and say what was seen when they do not come."""

import time

from tests.support.kube import ApiError

# What a check raises while the thing that it looks at is not there yet.
_NOT_YET = (AssertionError, LookupError, ApiError)
_UNSET = object()
# What a function made of `assert` statements returns if none of them fails.
PASSES = None


def eventually(check, equals=_UNSET, *, timeout=30.0, interval=0.05, message=""):
    """Call `check` until it passes, and return its result.

    It passes by returning `equals` or, without that, something true. For a function made of `assert`
    statements, give `PASSES`. A failed assertion, a missing key and an API error all mean "not yet".
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        passed, seen = _attempt(check, equals)
        if passed:
            return seen
        if time.monotonic() > deadline:
            _fail(f"still not so after {timeout:g} s", equals, seen, message)
        time.sleep(interval)
        interval = max(interval, min(interval * 1.3, 0.5))


def consistently(check, equals=_UNSET, *, duration=2.0, interval=0.1, message=""):
    """Fail unless `check` passes throughout `duration`: for showing that something does not happen."""
    __tracebackhide__ = True
    started = time.monotonic()
    while True:
        passed, seen = _attempt(check, equals)
        elapsed = time.monotonic() - started
        if not passed:
            _fail(f"no longer so after {elapsed:.1f} s", equals, seen, message)
        if elapsed > duration:
            return seen
        time.sleep(interval)


def _attempt(check, equals):
    try:
        seen = check()
    except _NOT_YET as error:
        return False, error
    return bool(seen) if equals is _UNSET else seen == equals, seen


def _fail(verdict, equals, seen, message):
    __tracebackhide__ = True
    lines = [f"{message}: {verdict}" if message else verdict]
    if equals is not _UNSET:
        lines.append(f"expected:  {equals!r}")
    elif seen is None:
        lines.append("expected:  something true; for a function made of asserts, give PASSES")
    if isinstance(seen, Exception):
        raise AssertionError("\n".join([*lines, f"last seen: {type(seen).__name__}: {seen}"])) from seen
    raise AssertionError("\n".join([*lines, f"last seen: {seen!r}"]))
