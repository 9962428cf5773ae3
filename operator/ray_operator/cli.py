"""The `ray-operator` command. A subcommand's modules load only when it runs, to keep the operator small."""

import os
import sys
from collections.abc import Sequence

from controller_runtime.errors import FatalError
from controller_runtime.lean_imports import defer_generated_client, import_aiohttp_without_certificates
from ray_operator.command.parsing import UsageError

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0, 1 for a failure or 2 for a wrong command line. A foreseen failure prints one line."""
    import_aiohttp_without_certificates()
    defer_generated_client()
    try:
        code = _dispatch(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except FatalError as error:
        print("ray-operator:", *str(error).split(), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return code


def _dispatch(arguments: Sequence[str]) -> int:
    match arguments:
        case ["plan", *rest]:
            from ray_operator.plan import command

            return command.main(rest)
        case ["crds", *rest]:
            from ray_operator.plan import crds_command

            return crds_command.main(rest)
        case _:
            from ray_operator.command import run

            return run.main(arguments)
