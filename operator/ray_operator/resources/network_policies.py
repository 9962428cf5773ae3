"""The NetworkPolicies behind `networkPolicy`: one for the head, and one for each worker group."""

from typing import Any

from controller_runtime.objects import Kind, controller_of
from controller_runtime.patches import merge_patch
from ray_api import labels, rayjob
from ray_api.alpha import NetworkPolicy, NetworkRules
from ray_api.meta import Json
from ray_api.raycluster import RayCluster
from ray_operator.kube.views import Child
from ray_operator.reconcile.children import Desired
from ray_operator.resources import ports
from ray_operator.resources.services import origin_labels
from ray_operator.state.stored import Applied

NETWORK_POLICY = Kind(
    api_version="networking.k8s.io/v1",
    name="NetworkPolicy",
    plural="networkpolicies",
    type=Child,
    selector=labels.CLUSTER,
    optional=True,
)


class DesiredNetworkPolicy(Desired):
    kind = NETWORK_POLICY

    def changes(self, live: Child, applied_before: Applied) -> Json:
        """Returns the patch for the whole spec, since a rule that somebody added would open the cluster."""
        patch = merge_patch(live.spec, self.body["spec"])
        return {"spec": patch} if patch else {}


def for_cluster(cluster: RayCluster) -> list[Desired]:
    policy, name = cluster.spec.network_policy, cluster.metadata.name
    if policy is None:
        return []
    head = policy.head or NetworkRules()
    head = NetworkRules(
        ingress_rules=(*_from_submitter(cluster), *head.ingress_rules), egress_rules=head.egress_rules
    )
    groups = (group.group_name for group in cluster.spec.worker_group_specs)
    return [
        _policy(name, f"{name}-head", {labels.NODE_TYPE: labels.HEAD}, policy, head),
        *(
            _policy(
                name,
                f"{name}-workers-{group}",
                {labels.NODE_TYPE: labels.WORKER, labels.GROUP: group},
                policy,
                policy.worker_rules(group),
            )
            for group in groups
        ),
    ]


def _policy(
    cluster: str, name: str, selector: dict[str, str], policy: NetworkPolicy, rules: NetworkRules
) -> Desired:
    own_pods = [{"podSelector": {"matchLabels": {labels.CLUSTER: cluster}}}]
    spec: Json = {"podSelector": {"matchLabels": {labels.CLUSTER: cluster, **selector}}, "policyTypes": []}
    if policy.restricts_ingress:
        spec["policyTypes"].append("Ingress")
        spec["ingress"] = [{"from": own_pods}, *map(_as_stored, rules.ingress_rules)]
    if policy.restricts_egress:
        spec["policyTypes"].append("Egress")
        spec["egress"] = [{"to": own_pods}, *map(_as_stored, rules.egress_rules)]
    return DesiredNetworkPolicy(
        name=name,
        labels={**labels.for_children(cluster), labels.GROUP: selector.get(labels.GROUP, labels.HEAD_GROUP)},
        identity=(labels.CLUSTER, labels.CREATED_BY),
        body={"spec": spec},
    )


def _from_submitter(cluster: RayCluster) -> list[Json]:
    """Returns the rule that lets the Kubernetes Job of the cluster's RayJob call the dashboard, if any."""
    owner, mode = controller_of(cluster), cluster.metadata.labels.get(labels.SUBMISSION_MODE)
    if owner is None or owner.kind != rayjob.KIND or mode != rayjob.K8S_JOB_MODE:
        return []
    submitter = {"podSelector": {"matchLabels": origin_labels(rayjob.KIND, owner.name)}}
    return [
        {"from": [submitter], "ports": [{"port": ports.published_dashboard(cluster.spec.head_group_spec)}]}
    ]


def _as_stored(rule: Json) -> Json:
    """Returns the rule as the API server stores it, so that it does not seem to differ for ever."""
    stored: Json = _without_empty(rule)
    if "ports" in stored:
        stored["ports"] = [{"protocol": "TCP", **port} for port in stored["ports"]]
    return stored


def _without_empty(value: Any) -> Any:
    """Drops empty lists and nulls.

    An empty selector selects everything, and stays, as does an empty label.
    """
    if isinstance(value, list | tuple):
        return [_without_empty(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _without_empty(each)
        for key, each in value.items()
        if each not in (None, [], ()) and (key, each) != ("matchLabels", {})
    }
