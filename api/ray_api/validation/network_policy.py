"""Rules for `networkPolicy`, and warnings about traffic that Ray needs and the policy does not allow.

Only ports are compared. Which Pods and addresses a rule selects cannot be known from the spec.
"""

from collections.abc import Iterator, Mapping, Sequence

import msgspec

from ray_api.alpha import NETWORK_MODES, NetworkPolicy, NetworkRules
from ray_api.meta import Json, Model
from ray_api.problems import Problem
from ray_api.queries import ray_container, uses_redis
from ray_api.raycluster import RayClusterSpec
from ray_api.validation import shapes, syntax

_DNS, _DASHBOARD, _SERVE, _METRICS = 53, 8265, 8000, 8080


class _Port(Model, frozen=True):
    protocol: str = "TCP"
    port: int | str | None = None
    end_port: int | None = None


class _Rule(Model, frozen=True):
    ports: tuple[_Port, ...] = ()
    to: tuple[shapes.Opaque, ...] = ()
    from_: tuple[shapes.Opaque, ...] = msgspec.field(default=(), name="from")


def check(spec: RayClusterSpec, policy: NetworkPolicy, root: str) -> list[Problem]:
    path = f"{root}.networkPolicy"
    problems = list(syntax.check_choice(policy.mode, NETWORK_MODES, f"{path}.mode"))
    names = {group.group_name for group in spec.worker_group_specs}
    all_rules = {f"{path}.head": policy.head, f"{path}.worker": policy.worker}
    for index, entry in enumerate(policy.worker_groups):
        all_rules[f"{path}.workerGroups[{index}]"] = entry
        if entry.group_name not in names:
            message = f"{syntax.shown(entry.group_name)} is not a worker group; name one or remove the entry"
            problems.append(Problem(f"{path}.workerGroups[{index}].groupName", message))
    for rules_path, rules in all_rules.items():
        if rules:
            problems += _check_rules(policy, rules, rules_path)
    for index, group in enumerate(spec.worker_group_specs):
        if not syntax.is_dns_label(group.group_name):
            message = (
                f"{syntax.shown(group.group_name)} cannot be part of a NetworkPolicy's name; "
                "use lower-case letters, digits or '-'"
            )
            problems.append(Problem(f"{root}.workerGroupSpecs[{index}].groupName", message))
    return problems


def _check_rules(policy: NetworkPolicy, rules: NetworkRules, path: str) -> list[Problem]:
    problems: list[Problem] = []
    for field, given, restricted in (
        ("ingressRules", rules.ingress_rules, policy.restricts_ingress),
        ("egressRules", rules.egress_rules, policy.restricts_egress),
    ):
        if given and not restricted:
            message = (
                f"has no effect, since {policy.mode} leaves that direction open; remove it or use DenyAll"
            )
            problems.append(Problem(f"{path}.{field}", message))
        for index, rule in enumerate(given):
            shapes.read(rule, _Rule, f"{path}.{field}[{index}]", problems)
    return problems


def allows_port(rules: Sequence[Json], number: int, *, protocol: str = "TCP") -> bool:
    """Return whether one of these valid rules may cover the port. Any named port is taken to."""

    def covers(entry: _Port) -> bool:
        in_range = not isinstance(entry.port, int) or entry.port <= number <= (entry.end_port or entry.port)
        return entry.protocol == protocol and in_range

    parsed = (msgspec.convert(rule, _Rule) for rule in rules)
    return any(not rule.ports or any(map(covers, rule.ports)) for rule in parsed)


def egress_warnings(
    spec: RayClusterSpec, policy: NetworkPolicy, annotations: Mapping[str, str]
) -> Iterator[Problem]:
    if not policy.restricts_egress:
        return
    for path, rules in _rules_in_use(spec, policy).items():
        if not allows_port(rules.egress_rules, _DNS, protocol="UDP"):
            yield Problem(
                f"spec.networkPolicy.{path}.egressRules",
                "has no rule for DNS, so workers cannot find the head; allow UDP and TCP port 53",
            )
    head = (policy.head or NetworkRules()).egress_rules
    # Redis and the API server can be on any port, so any rule for more than DNS may be meant for them.
    parsed = [msgspec.convert(rule, _Rule) for rule in head]
    if any(not rule.ports or any(each.port != _DNS for each in rule.ports) for rule in parsed):
        return
    for is_needed, what in (
        (spec.enable_in_tree_autoscaling, "the API server, which Ray's autoscaler calls"),
        (uses_redis(spec, annotations), "Redis, without which the head cannot start"),
    ):
        if is_needed:
            yield Problem(
                "spec.networkPolicy.head.egressRules", f"has no rule for {what}; allow its port, and DNS"
            )


def ingress_warnings(
    spec: RayClusterSpec, policy: NetworkPolicy, root: str, *, serves: bool
) -> Iterator[Problem]:
    if not policy.restricts_ingress:
        return
    path, head = f"{root}.networkPolicy", policy.head or NetworkRules()
    given = spec.head_group_spec.ray_start_params.get("dashboard-port", "")
    dashboard = _head_port(
        spec, "dashboard", int(given) if given.isdecimal() and len(given) < 6 else _DASHBOARD
    )
    if not allows_port(head.ingress_rules, dashboard):
        yield Problem(
            f"{path}.head.ingressRules",
            f"has no rule for Ray's dashboard, which the operator calls; allow it TCP port {dashboard}",
        )
    serve, metrics = _head_port(spec, "serve", _SERVE), _head_port(spec, "metrics", _METRICS)
    for name, rules in {"head": head, **_rules_in_use(spec, policy)}.items() if serves else ():
        if not allows_port(rules.ingress_rules, serve):
            yield Problem(
                f"{path}.{name}.ingressRules",
                f"has no rule for Serve's requests and health checks; allow TCP port {serve}",
            )
        if not allows_port(rules.ingress_rules, metrics):
            yield Problem(
                f"{path}.{name}.ingressRules",
                "has no rule for Ray's metrics, without which the operator rolls no failing release back; "
                f"allow it TCP port {metrics}",
            )


def _rules_in_use(spec: RayClusterSpec, policy: NetworkPolicy) -> dict[str, NetworkRules]:
    """Return the rules that some worker group gets, by their path within the policy."""
    paths = {each.group_name: f"workerGroups[{index}]" for index, each in enumerate(policy.worker_groups)}
    names = (group.group_name for group in spec.worker_group_specs)
    return {paths.get(name, "worker"): policy.worker_rules(name) for name in names}


def _head_port(spec: RayClusterSpec, name: str, default: int) -> int:
    declared = ray_container(spec.head_group_spec.template).get("ports") or ()
    return next((port["containerPort"] for port in declared if port.get("name") == name), default)
