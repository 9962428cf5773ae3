"""The command line of `ray-operator plan`."""

import asyncio
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from controller_runtime.errors import FatalError
from ray_api.meta import Json
from ray_api.validation.syntax import is_dns_label, shown
from ray_operator.command import gates, parsing
from ray_operator.command.discovery import is_openshift
from ray_operator.command.options import Options
from ray_operator.plan import (
    deployments,
    documents,
    dropped_fields,
    live,
    live_files,
    offline,
    preflight,
    survey,
)
from ray_operator.plan.deployments import Setup
from ray_operator.plan.file_check import FileCheck
from ray_operator.plan.output import show
from ray_operator.plan.ray_answers import RayAnswers
from ray_operator.plan.reader import Reader
from ray_operator.settings import BATCH_SCHEDULERS

_DESCRIPTION = (
    "Shows what the operator would do, and changes nothing. With -f it checks manifests, and needs no "
    "cluster. With -f and --live, it shows what applying them would do to the running resources. "
    "Without -f, it reads the cluster and lists what a takeover would change."
)


def parser() -> parsing.Parser:
    flags = parsing.Parser("ray-operator plan", _DESCRIPTION)
    add = flags.add_argument
    add("-f", "--filename", action="append", default=[], metavar="FILE", help="a file, a folder, or -")
    flags.add_switch("--live", help="with -f, show what kubectl apply would do to the running resources")
    add("-n", "--namespace", help="with --live, for manifests that name none; default: the kubeconfig's")
    add(
        "-o",
        "--output",
        choices=["yaml", "json"],
        help="yaml: with -f, print the objects that would be created; json: with --live",
    )
    add("--config", metavar="FILE", help="the operator's Configuration file, for its Pod defaults")
    add(
        "--batch-scheduler",
        choices=BATCH_SCHEDULERS,
        metavar="NAME",
        help="default: that of --config or, without -f, of the operator or of KubeRay",
    )
    flags.add_switch("--openshift", help="with -f, plan for OpenShift, where enableIngress creates a Route")
    add(
        "--feature-gates",
        type=gates.parse,
        action="extend",
        default=[],
        metavar="A=BOOL,B=BOOL",
        help="default: the operator's or, without -f, KubeRay's; with -f alone, all on",
    )
    add("--kubeconfig", metavar="FILE", help="default: $KUBECONFIG, then ~/.kube/config")
    add(
        "--watch-namespace",
        type=parsing.namespaces,
        default=(),
        metavar="A,B",
        help="default: the operator's, else all",
    )
    flags.add_switch(
        "--preflight-only",
        help="run only the preflight checks; -f may give the operator's Deployment",
    )
    flags.add_switch(
        "--keep-crds", help="the installed CRDs will stay, so do not check what ours would erase"
    )
    return flags


def main(arguments: Sequence[str]) -> int:
    command = parser()
    flags = command.parse(arguments)
    for refusal in gates.refusals(dict(flags.feature_gates)):
        command.error(refusal)
    # Silence the logs of the cache and the driver, because the output reports the same problems.
    for package in ("controller_runtime", "ray_operator"):
        logging.getLogger(package).addHandler(logging.NullHandler())
    if flags.live:
        if not flags.filename or flags.preflight_only or flags.watch_namespace or flags.output == "yaml":
            command.error(
                "--live needs -f, and goes with none of --preflight-only, --watch-namespace and -o yaml"
            )
        if flags.namespace is not None and not is_dns_label(flags.namespace):
            command.error(f"--namespace: {shown(flags.namespace)} cannot name a namespace")
        return asyncio.run(_of_an_edit(flags))
    if flags.output == "json" or flags.namespace is not None:
        command.error("-o json and --namespace need --live")
    if flags.filename and not flags.preflight_only:
        # A manifest says nothing about the operator that will run it.
        ours = _with_gates(
            _with_scheduler(_local_setup(flags), flags), [("AllAlpha", True), *flags.feature_gates]
        )
        for warning in ours.options.warnings:
            print(f"warning: {warning}", file=sys.stderr)
        settings = replace(ours.options.settings(ours.environ), openshift=bool(flags.openshift))
        return offline.run(flags.filename, settings, as_yaml=bool(flags.output))
    if flags.output:
        command.error("-o yaml prints the objects created from files, so it needs -f and no --preflight-only")
    return asyncio.run(_on_cluster(flags))


async def _on_cluster(flags: Namespace) -> int:
    given = _about_to_be_deployed(flags.filename) if flags.filename else None
    local = _local_setup(flags)
    async with Reader.connect(flags.kubeconfig) as reader:
        found = await survey.take(reader, flags.watch_namespace)
        known = given or (local if flags.config else found.ours)
        ours = _with_gates(_with_scheduler(known or local, flags), flags.feature_gates)
        namespaces = flags.watch_namespace or ours.options.watch_namespace
        if namespaces != flags.watch_namespace:
            found = await survey.take(reader, namespaces)
        if not flags.preflight_only:
            options = ours.options if known else found.with_kuberays_features(ours.options, namespaces)
            settings = replace(options.settings(ours.environ), openshift=await is_openshift(reader.api))
            # Call Ray through the API server, because plan usually runs where Pod IPs are unreachable.
            ray = RayAnswers(reader.api.transport)
            live.show_all(await live.forecasts(reader, ray, namespaces, settings, options.feature_gates))
        if not flags.keep_crds:
            found.dropped_fields = await dropped_fields.find(reader)
    findings = preflight.check(found, ours, namespaces)
    for finding in findings:
        show(str(finding))
    return int(any(finding.blocks for finding in findings))


async def _of_an_edit(flags: Namespace) -> int:
    check, local = FileCheck(), _local_setup(flags)
    valid, found = check.read(flags.filename), []
    if valid:
        async with Reader.connect(flags.kubeconfig) as reader:
            placed = live_files.place(check, valid, given=flags.namespace, default=reader.namespace)
            namespaces = sorted({each.namespace for each in placed})
            deployed = None if flags.config else await survey.our_setup(reader, namespaces)
            ours = _with_gates(_with_scheduler(deployed or local, flags), flags.feature_gates)
            if placed and not (deployed or flags.config):
                check.warn(
                    "found no Deployment of ray-operator for these namespaces, so its defaults are assumed"
                )
            watched = ours.options.watch_namespace
            for namespace in (each for each in namespaces if watched and each not in watched):
                check.warn(f"the operator does not watch namespace {namespace}, so it would do nothing there")
            settings = replace(ours.options.settings(ours.environ), openshift=await is_openshift(reader.api))
            ray, given = RayAnswers(reader.api.transport), ours.options.feature_gates
            found = await live_files.edits(reader, ray, check, placed, settings, given)
    (live_files.show_json if flags.output else live_files.show_text)(found, check)
    return int(bool(check.errors) or not all(each.accepted for each in found))


def _with_gates(setup: Setup, given: Sequence[tuple[str, bool]]) -> Setup:
    return replace(
        setup, options=replace(setup.options, feature_gates=(*setup.options.feature_gates, *given))
    )


def _local_setup(flags: Namespace) -> Setup:
    return Setup(options=Options.from_flags(Namespace(config=flags.config)), environ=os.environ)


def _with_scheduler(ours: Setup, flags: Namespace) -> Setup:
    if not flags.batch_scheduler:
        return ours
    options = replace(ours.options, batch_scheduler=flags.batch_scheduler, enable_batch_scheduler=False)
    return replace(ours, options=options)


def _about_to_be_deployed(paths: Sequence[str]) -> Setup:
    objects: list[Json] = []
    for path in documents.files(paths):
        try:
            objects += [each.content for each in documents.read(path) if isinstance(each.content, dict)]
        except documents.UnreadableError as error:
            raise FatalError(f"{path}: {error}") from None
    try:
        return deployments.our_setup_among(objects)
    except (LookupError, TypeError, AttributeError):
        raise FatalError(
            f"{', '.join(paths)}: has no valid Deployment of ray-operator; "
            "with --preflight-only, -f takes the operator's own manifests"
        ) from None
