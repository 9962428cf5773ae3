"""Reads the objects of the optional features that a RayCluster uses, or used before."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from controller_runtime.client import Client
from controller_runtime.errors import DecodeError, RequestError
from controller_runtime.objects import Kind, Object, Request
from controller_runtime.reconcile import Context
from ray_api import labels
from ray_api.conditions import UNSUPPORTED
from ray_api.problems import Problem
from ray_api.raycluster import KIND, RayCluster
from ray_operator.controllers.raycluster.features.feature import Feature
from ray_operator.controllers.raycluster.features.registry import FEATURES
from ray_operator.controllers.raycluster.model import FeatureObjects, Observed
from ray_operator.reconcile.children import ChildKey
from ray_operator.reconcile.optional_kinds import OptionalKinds
from ray_operator.settings import Settings


async def observe_features(
    context: Context, optional_kinds: OptionalKinds, settings: Settings, observed: Observed
) -> Observed:
    """Adds `features`, and a problem for each wanted one that lacks a CRD or a permission."""
    cluster, validated = observed.sound_cluster, observed.validated
    if cluster is None:
        return observed
    used_before = observed.state.features
    features, problems = {}, []
    for name, entry in FEATURES.items():
        wanted = entry.is_wanted(cluster, settings)
        if not (wanted or name in used_before or entry.may_have_leftovers(settings)):
            continue
        feature = entry.feature
        found = FeatureObjects(wanted=wanted)
        namespace = cluster.metadata.namespace
        if missing := await optional_kinds.unavailable(context, feature.kinds, namespace, _clusters_of):
            features[name] = replace(found, unavailable=missing)
            if wanted and not feature.reason_if_unavailable:
                problems.append(Problem(entry.field, missing, UNSUPPORTED))
            continue
        names = list(feature.names(replace(observed, cluster=cluster), settings)) if wanted else []
        try:
            features[name] = replace(found, objects=await _read(context.client, cluster, feature, names))
        except (RequestError, DecodeError) as error:
            features[name] = replace(found, read_error=str(error))
    if problems:
        validated = replace(validated, problems=[*problems, *validated.problems])
    return replace(observed, validated=validated, features=features) if features else observed


async def _read(
    client: Client, cluster: RayCluster, feature: Feature, names: list[ChildKey]
) -> dict[ChildKey, Any]:
    namespace = cluster.metadata.namespace
    found: dict[ChildKey, Any] = {}
    for kind in feature.kinds:
        found |= {(kind, each.metadata.name): each for each in await _list(client, cluster, feature, kind)}
    for kind, name in names:
        # Where the cache holds only labelled objects, one of the user's could have the name.
        live = kind.selector is not None
        if (kind, name) not in found and (obj := await client.get(kind, namespace, name, live=live)):
            found[kind, name] = obj
    return found


async def _list(client: Client, cluster: RayCluster, feature: Feature, kind: Kind[Any]) -> list[Object]:
    namespace = cluster.metadata.namespace
    if feature.reads_whole_namespace:
        return await client.in_namespace(kind, namespace)
    labelled = await client.labelled(kind, namespace, cluster.metadata.name) if kind.index_label else []
    return [*await client.owned(kind, cluster), *labelled]


def _clusters_of(obj: Object) -> Iterator[Request]:
    """Yields the clusters that a child's owners or label name. Not every child has an owner."""
    metadata = obj.metadata
    names = {owner.name for owner in metadata.owner_references if owner.kind == KIND}
    for name in filter(None, names | {metadata.labels.get(labels.CLUSTER, "")}):
        yield Request(metadata.namespace, name)
