"""Finds the Pods that were built from an earlier spec."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from ray_api import labels
from ray_api.meta import Json
from ray_operator.controllers.raycluster.model import DecisionContext, OutdatedPods
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.views import Container, Pod
from ray_operator.resources.pods import optional
from ray_operator.resources.pods.context import PodContext, group_name
from ray_operator.resources.ports import Group
from ray_operator.state import stored
from ray_operator.state.digests import normalize
from ray_operator.state.stored import FINGERPRINT, Fingerprint

_RESIZED_BY_RAY = "ray.io/ippr-status"


def has_fingerprint(pod: Pod) -> bool:
    """Whether this operator created the Pod."""
    return FINGERPRINT in pod.metadata.annotations


def built_from(pod: Pod, baselines: Mapping[str, Fingerprint]) -> Fingerprint | None:
    """Returns the fingerprint of the spec that the Pod was built from, or None if that is unknown."""
    if has_fingerprint(pod):
        return _fingerprint(pod.metadata.annotations[FINGERPRINT])
    return baselines.get(_group_of(pod))


@lru_cache(maxsize=8)  # The Pods of a group have the same one.
def _fingerprint(text: str) -> Fingerprint | None:
    return stored.read({FINGERPRINT: text}, FINGERPRINT, Fingerprint)


def is_from_earlier_spec(ctx: DecisionContext, pod: Pod) -> bool:
    """Whether a terminating Pod, which `find_outdated` leaves out, is outdated or of unknown origin."""
    source, current = built_from(pod, ctx.state.baselines), ctx.observed.validated.template_hashes[pod.group]
    return source is None or (source.pod, source.placement) != (current.pod, current.placement)


def find_outdated(
    pod_context: PodContext,
    pods: ClusterPods,
    template_hashes: Mapping[str, Fingerprint],
    baselines: Mapping[str, Fingerprint],
) -> tuple[OutdatedPods, dict[str, Fingerprint]]:
    """Returns the outdated Pods, and the baselines to store.

    KubeRay's Pods have no fingerprint. Once one is seen to match its template, the group's current
    fingerprint is stored as the baseline for those Pods, so that any later edit is noticed.
    """
    groups = {group_name(group): group for group in pod_context.groups}
    outdated, needs_restart, kept = set(), set(), {}
    for pod in pods.active:
        name = _group_of(pod)
        if name not in groups:
            continue
        source = built_from(pod, baselines)
        differs = False
        if not has_fingerprint(pod):
            differs = not _matches(pod_context, pod, groups[name])
            if source or not differs:
                kept[name] = source or template_hashes[name]
        if differs or (source and source.pod != template_hashes[name].pod):
            needs_restart.add(pod.name)
        elif source and source.placement != template_hashes[name].placement:
            outdated.add(pod.name)
    return OutdatedPods(frozenset(outdated | needs_restart), frozenset(needs_restart)), kept


def _group_of(pod: Pod) -> str:
    return labels.HEAD_GROUP if pod.node_type == labels.HEAD else pod.group


def _matches(pod_context: PodContext, pod: Pod, group: Group) -> bool:
    """Compares only what the template states, because KubeRay and admission webhooks add to a Pod."""
    live = {container.name: container for container in pod.spec.containers}
    resized = _RESIZED_BY_RAY in pod.metadata.annotations
    stated = (*group.template["spec"]["containers"], *optional.expected_containers(pod_context, group))
    return not optional.has_unwanted_tls(pod_context, group, pod) and all(
        desired["name"] in live and _container_matches(desired, live[desired["name"]], resized=resized)
        for desired in stated
    )


def _container_matches(desired: Json, live: Container, *, resized: bool) -> bool:
    environment = normalize(msgspec.json.decode(live.env))
    return (
        live.image == desired.get("image", live.image)
        and all(any(_is_subset(entry, each) for each in environment) for entry in _variables(desired))
        and (
            resized
            or _is_subset(
                normalize(desired.get("resources") or {}), normalize(msgspec.json.decode(live.resources))
            )
        )
    )


def _variables(container: Json) -> list[Json]:
    entries: list[Json] = normalize(container.get("env") or ())
    # Without an explicit None, a variable whose value was emptied would match any value.
    return [{"value": None, **entry} for entry in entries]


def _is_subset(part: Any, whole: Any) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(_is_subset(value, whole.get(key)) for key, value in part.items())
    return bool(part == whole)
