"""`ray-operator crds`: prints the CRDs, unless applying them would erase what the cluster stores."""

import asyncio
import sys
from collections.abc import Sequence

from controller_runtime.credentials import Credentials
from controller_runtime.errors import FatalError
from ray_operator.command import crds
from ray_operator.command.parsing import Parser
from ray_operator.plan import dropped_fields
from ray_operator.plan.reader import Reader

_DESCRIPTION = (
    "Prints the CRDs, for `kubectl apply -f -`. It first reads the cluster, and prints nothing if they "
    "would erase a field of a stored resource."
)


def main(arguments: Sequence[str]) -> int:
    command = Parser("ray-operator crds", _DESCRIPTION)
    command.add_argument("--kubeconfig", metavar="FILE", help="default: $KUBECONFIG, then ~/.kube/config")
    command.add_switch("--skip-check", help="print them without reading the cluster")
    flags = command.parse(arguments)
    if not flags.skip_check:
        _check(flags.kubeconfig)
    for file in crds.paths():
        sys.stdout.buffer.write(b"---\n" + file.read_bytes())
    return 0


def _check(kubeconfig: str | None) -> None:
    if not Credentials(kubeconfig).are_configured:
        print("warning: there is no kubeconfig, so no cluster's resources were checked", file=sys.stderr)
        return
    try:
        server, losses = asyncio.run(_find_losses(kubeconfig))
    except FatalError as error:
        raise FatalError(f"{error}, or pass --skip-check to print the CRDs unchecked") from None
    for loss in losses:
        print(f"blocker: {loss}", file=sys.stderr)
    if losses:
        raise FatalError(
            "printed no CRDs. The operator also works under those that are installed; "
            "to replace them and lose those fields, pass --skip-check"
        )
    # kubectl may have been given another context.
    print(f"These CRDs keep every field that is stored at {server}", file=sys.stderr)


async def _find_losses(kubeconfig: str | None) -> tuple[str, list[str]]:
    async with Reader.connect(kubeconfig) as reader:
        return reader.api.transport.server, await dropped_fields.find(reader)
