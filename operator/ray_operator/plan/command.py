"""The command line of `ray-operator plan`."""

import asyncio
import os
from argparse import Namespace
from collections.abc import Sequence

from ray_operator.command import parsing
from ray_operator.command.options import Options
from ray_operator.plan import preflight, survey
from ray_operator.plan.deployments import Setup
from ray_operator.plan.reader import Reader


def parser() -> parsing.Parser:
    flags = parsing.Parser("ray-operator plan", "Says what the operator would do, and changes nothing.")
    flags.add_argument("--kubeconfig", metavar="FILE", help="default: $KUBECONFIG, then ~/.kube/config")
    flags.add_argument(
        "--watch-namespace",
        type=parsing.namespaces,
        default=(),
        metavar="A,B",
        help="default: all namespaces",
    )
    flags.add_switch("--preflight-only", help="only check that nothing stands in the operator's way")
    return flags


def main(arguments: Sequence[str]) -> int:
    return asyncio.run(_live(parser().parse(arguments)))


async def _live(flags: Namespace) -> int:
    async with Reader.connect(flags.kubeconfig) as reader:
        found = await survey.take(reader, flags.watch_namespace)
    ours = found.ours or Setup(options=Options(), environ=os.environ)
    findings = preflight.check(found, ours, flags.watch_namespace)
    for finding in findings:
        print(finding)
    return int(any(finding.blocks for finding in findings))
