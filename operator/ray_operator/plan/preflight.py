"""The preflight checks, which decide from a `Survey` whether the operator can take over a cluster."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse
from typing import NamedTuple

from controller_runtime.errors import FatalError
from ray_api.meta import Json
from ray_operator.command import gates
from ray_operator.plan.deployments import Setup, is_from_our_chart
from ray_operator.plan.survey import KubeRay, Survey, overlap
from ray_operator.reconcile.wording import listing
from ray_operator.settings import PodDefaults, Settings

_WEBHOOKS = {f"{verb}{kind}.kb.io" for verb in "vm" for kind in ("raycluster", "rayservice", "rayjob")}
_POD_DEFAULTS = {
    "head_sidecars": "headSidecarContainers",
    "worker_sidecars": "workerSidecarContainers",
    "env": "defaultContainerEnvs",
    "labels": "defaultPodLabels",
    "annotations": "defaultPodAnnotations",
}
# KubeRay's Helm chart passes these defaults, so only a different value means that a user chose it.
_KUBERAYS_DEFAULTS = {
    "reconcile_concurrency": 1,
    "qps": 100,
    "burst": 200,
    "collector_image": Settings.collector_image,
}
_NAMES_SHOWN = 5
_KEEP_CRDS = (
    "or keep the installed CRDs, with `make deploy KEEP_CRDS=1`, `helm upgrade` or `plan --keep-crds`"
)


class Finding(NamedTuple):
    message: str
    blocks: bool = False

    def __str__(self) -> str:
        return f"{'blocker' if self.blocks else 'warning'}: {self.message}"


def check(survey: Survey, ours: Setup, namespaces: Sequence[str]) -> list[Finding]:
    """Return the findings, with blockers first."""
    overlapping = [
        each for each in survey.kuberays if overlap(each.setup.options.watch_namespace, namespaces)
    ]
    findings = [
        *(finding for kuberay in overlapping for finding in _still_running(kuberay)),
        *_own_setup(ours),
        *(Finding(f"{loss}; {_KEEP_CRDS}", blocks=True) for loss in survey.dropped_fields),
        *_webhooks(survey),
        *_cron_jobs(survey, ours),
        *(finding for kuberay in overlapping for finding in _settings(kuberay, ours)),
        *(finding for kuberay in overlapping for finding in _scope(kuberay, namespaces)),
        *(Finding(f"you may not list {what}, so those were not checked") for what in survey.forbidden),
    ]
    return sorted(findings, key=lambda finding: not finding.blocks)


def _still_running(kuberay: KubeRay) -> Iterator[Finding]:
    who = f"KubeRay's operator (Deployment {kuberay.namespace}/{kuberay.name})"
    if kuberay.replicas:
        watched = ", ".join(kuberay.setup.options.watch_namespace) or "all namespaces"
        yield Finding(
            f"{who} is running for {watched}, and two operators would fight over the same Pods; "
            f"stop it with `kubectl -n {kuberay.namespace} scale deployment {kuberay.name} --replicas=0`",
            blocks=True,
        )
    elif kuberay.pods:
        yield Finding(f"{who} is scaled to zero, but one of its Pods has not ended; wait for it", blocks=True)


def _own_setup(ours: Setup) -> Iterator[Finding]:
    for refusal in ours.options.refusals(ours.environ):
        yield Finding(f"this operator would not start: {refusal}; remove that setting", blocks=True)
    yield from map(Finding, ours.options.warnings)


def _scope(kuberay: KubeRay, namespaces: Sequence[str]) -> Iterator[Finding]:
    theirs = kuberay.setup.options.watch_namespace
    if theirs and not (namespaces and set(namespaces) <= set(theirs)):
        listed = ",".join(theirs)
        yield Finding(
            f"KubeRay's Deployment {kuberay.namespace}/{kuberay.name} sets --watch-namespace={listed}, and "
            "ours "
            f"would act in other namespaces too; to watch only those, deploy with WATCH={listed}"
        )


def _webhooks(survey: Survey) -> Iterator[Finding]:
    answering = {each.namespace for each in survey.kuberays if each.replicas}
    for kind, configurations in survey.webhooks.items():
        # Our chart keeps the names of KubeRay's webhooks.
        for configuration in filterfalse(is_from_our_chart, configurations):
            name = configuration["metadata"]["name"]
            left = [
                webhook
                for webhook in configuration.get("webhooks") or ()
                if _is_kuberays(name, webhook) and _service(webhook).get("namespace") not in answering
            ]
            if left:
                closed = any(webhook.get("failurePolicy") != "Ignore" for webhook in left)
                yield Finding(
                    f"{kind} {name} calls KubeRay's operator, which is not running, so writes to Ray "
                    f"resources {'fail' if closed else 'are slowed'}; "
                    f"remove it with `kubectl delete {kind.lower()} {name}`",
                    blocks=closed,
                )


def _service(webhook: Json) -> Json:
    return webhook["clientConfig"].get("service") or {}


def _is_kuberays(configuration: str, webhook: Json) -> bool:
    """Return whether a webhook is KubeRay's.

    Kueue serves its own Ray webhooks with the same names and paths.
    """
    return webhook["name"] in _WEBHOOKS and "kueue" not in configuration + _service(webhook).get("name", "")


def _runs_cron_jobs(setup: Setup) -> bool:
    return gates.is_on("RayCronJob", dict(setup.options.feature_gates))


def _cron_jobs(survey: Survey, ours: Setup) -> Iterator[Finding]:
    found = survey.jobs.get("RayCronJob", ())
    if found and not _runs_cron_jobs(ours):
        names = [f"{each['metadata']['namespace']}/{each['metadata']['name']}" for each in found]
        yield Finding(
            "RayCronJobs are off unless this operator has --feature-gates=RayCronJob=true, so no run would "
            f"start for {listing(names, _NAMES_SHOWN)}"
        )


def _settings(kuberay: KubeRay, ours: Setup) -> Iterator[Finding]:
    who = f"KubeRay's Deployment {kuberay.namespace}/{kuberay.name}"
    for refusal in kuberay.setup.options.refusals(kuberay.setup.environ):
        yield Finding(f"{who} uses what this operator lacks: {refusal}")
    lacking = [*_lacking(kuberay.setup, ours)]
    theirs, own = dict(kuberay.setup.options.feature_gates), dict(ours.options.feature_gates)
    for gate, allowed in gates.HONOURED.items():
        if True in allowed and gates.is_on(gate, theirs) and not gates.is_on(gate, own):
            lacking.append(f"--feature-gates={gate}=true")
    if (scheduler := kuberay.setup.options.scheduler) and scheduler != ours.options.scheduler:
        lacking.append(f"--batch-scheduler={scheduler} (for ours, SCHEDULER={scheduler})")
    for setting in lacking:
        yield Finding(f"{who} sets {setting} and ours does not; copy it to keep that behaviour")
    for source in kuberay.setup.unread:
        yield Finding(f"{who} has settings that could not be read: {source}; compare them yourself")


def _lacking(theirs: Setup, ours: Setup) -> Iterator[str]:
    for name, value in theirs.environ.items():
        if _effect(name, value) != _effect(name, ours.environ.get(name, "")):
            yield f"{name}={value}"
    if theirs.options.use_kubernetes_proxy and not ours.options.use_kubernetes_proxy:
        yield "--use-kubernetes-proxy (for ours, KUBERNETES_PROXY=1)"
    if theirs.options.enable_metrics and not ours.options.enable_metrics:
        yield "--enable-metrics"
    if theirs.options.log_file and not ours.options.log_file:
        yield f"--log-file-path={theirs.options.log_file}"
    for field, default in _KUBERAYS_DEFAULTS.items():
        if (chosen := getattr(theirs.options, field)) not in (None, default, getattr(ours.options, field)):
            yield f"--{field.replace('_', '-')}={chosen:{'g' if field == 'qps' else ''}}"
    for field, key in _POD_DEFAULTS.items():
        wanted = getattr(theirs.options.pod_defaults, field)
        if wanted and wanted != getattr(ours.options.pod_defaults, field):
            yield f"{key} in its config file"


def _effect(variable: str, value: str) -> Settings:
    try:
        return Settings.from_environment({variable: value}, PodDefaults())
    except FatalError:
        return Settings()  # KubeRay uses its default for an invalid value.
