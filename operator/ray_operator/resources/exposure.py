"""Keeps the ports on which Ray runs anybody's code inside Kubernetes, unless they need a token.

The user can waive that by disabling authentication. Only what was published without a token before may
stay so.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from controller_runtime.events import Event
from controller_runtime.objects import Object
from ray_api.meta import Json
from ray_api.raycluster import HeadGroupSpec
from ray_operator.kube.views import Child
from ray_operator.reconcile.children import Desired
from ray_operator.reconcile.plan import Blocker, Part, Remark
from ray_operator.reconcile.reasons import Reason
from ray_operator.resources import ports
from ray_operator.resources.service_diff import UserService
from ray_operator.state import stored

_TYPES = {"NodePort": {"NodePort"}, "LoadBalancer": {"NodePort", "LoadBalancer"}}
# The API server accepts these only on a Service that is published.
_FOR_PUBLISHING = (
    *("allocateLoadBalancerNodePorts", "externalIPs", "externalTrafficPolicy", "healthCheckNodePort"),
    *("loadBalancerClass", "loadBalancerIP", "loadBalancerSourceRanges"),
)


class Guard(NamedTuple):
    """Decides what may be published of one cluster."""

    head: HeadGroupSpec
    remedy: str
    """What to do before all ports may be published. Empty if they may be now."""
    reason: Reason = Reason.NOT_PUBLISHED
    token: bool | None = None
    """Whether the running head and the next demand a token. While that is unknown, nothing is withdrawn."""
    head_has_token: bool = False
    """The running head demands one. So nothing is withdrawn yet, and undoing the edit keeps the address."""
    had_token: bool = False
    """An operator gave it that token. That stands in for the record on an object that has none yet."""

    def service(
        self, given: UserService, build: Callable[[UserService], Desired], live: Child | None, *, head: bool
    ) -> Desired:
        """Returns the Service that `build` makes of `given`, less what it must not publish.

        Workers join through a `head` Service, so that keeps its ports and is not published. Any other
        Service loses those ports, and is.
        """
        current = live.spec if live else {}
        must_go = self._was_guarded(live) and self._published(current)
        may_keep = current if self.head_has_token or not must_go else {}
        desired = self._limited(given, build, may_keep, head=head)
        spec = desired.body["spec"]
        if must_go:
            desired = replace(desired, report=self._withdrawn(f"Service {desired.name}"))
        return (
            self._recorded(desired, live, runs_code=bool(self._published(spec))) if _ways(spec) else desired
        )

    def ingress(
        self, desired: Desired, target: int | str, live: Object | None, *, same_port: bool
    ) -> tuple[Desired | None, Part]:
        """Returns the Ingress or Route, unless it must not lead to this port of the head, and a report."""
        what = f"{desired.kind.name} {desired.name}"
        runs_code = self._number(target) in ports.running_code(self.head)
        desired = self._recorded(desired, live, runs_code=runs_code)
        if not self.remedy or not runs_code:
            return desired, None
        if self._was_guarded(live):
            return desired if self.head_has_token else None, self._withdrawn(what)
        return (desired, self._stays(what)) if same_port else (None, self._withheld(f"{what} is not created"))

    def refusal(self, live: Child, cluster: str) -> Blocker | None:
        """Returns why the Service must not lead to this cluster as it is, with only its selector changed."""
        if not (self._was_guarded(live) and self._published(live.spec)):
            return None
        return self._withheld(f"Service {live.metadata.name} does not follow to RayCluster {cluster}")

    def _limited(
        self, given: UserService, build: Callable[[UserService], Desired], current: Json, *, head: bool
    ) -> Desired:
        """Returns the Service, publishing no more without a token than the spec `current` does."""
        desired = build(given)
        spec, what = desired.body["spec"], f"Service {desired.name}"
        asked, published = self._published(spec), self._published(current)
        if not self.remedy or not asked:
            return desired
        widens = not _ways(spec) <= _ways(current)
        if asked <= published and not widens:
            return replace(desired, report=self._stays(what))
        if widens and (head or published or not self._without(spec["ports"], asked)):
            desired = build(_published_like(given, current))
        spec = desired.body["spec"]
        kept = self._without(spec["ports"], self._published(spec) - published) or current["ports"]
        report = self._withheld(f"{what} does not publish port {', '.join(map(str, sorted(asked)))} as asked")
        return replace(desired, body={"spec": {**spec, "ports": kept}}, report=report)

    def _was_guarded(self, live: Object | None) -> bool:
        """Whether the cluster is open now, and the object has so far let nobody run code without a token."""
        return bool(live and self.remedy and self.token is False and (self.had_token or _has_record(live)))

    def _recorded(self, desired: Desired, live: Object | None, *, runs_code: bool) -> Desired:
        token = bool(live and _has_record(live)) if self.token is None else self.token
        return replace(desired, guarded=token or self._was_guarded(live) or not runs_code)

    def _number(self, target: int | str) -> int:
        return target if isinstance(target, int) else ports.declared(self.head).get(target, 0)

    def _published(self, spec: Json) -> set[int]:
        """Returns the ports that run code, and that a Service with this spec publishes."""
        targets = {self._number(port["targetPort"]) for port in spec.get("ports") or () if _ways(spec)}
        return targets & ports.running_code(self.head)

    def _without(self, listed: list[Json], targets: set[int]) -> list[Json]:
        return [port for port in listed if self._number(port["targetPort"]) not in targets]

    def _stays(self, what: str) -> Remark:
        message = f"{what} stays published, although anyone who reaches it can run code; {self.remedy}"
        return Remark(message, Event("PublishedWithoutToken", "Validate", message, warning=True))

    def _withheld(self, what: str) -> Blocker:
        return Blocker(self.reason, f"{what}, because anyone who reached it could run code; {self.remedy}")

    def _withdrawn(self, what: str) -> Blocker:
        if self.head_has_token:
            return self._withheld(f"{what} will be withdrawn before the next head starts")
        return self._withheld(f"{what} is being withdrawn")._replace(reason=Reason.UNPUBLISHING)


def _has_record(live: Object) -> bool:
    record = stored.read(live.metadata.annotations, stored.APPLIED, stored.Applied)
    return record is not None and record.guarded


def _ways(spec: Json) -> set[str]:
    """Returns how a Service is reached from outside: by its type, and at each external IP."""
    addresses = spec.get("externalIPs") or []
    listed = addresses if isinstance(addresses, list) else [addresses]  # The API server refuses the latter.
    return {*_TYPES.get(spec.get("type", ""), ()), *map(str, listed)}


def _published_like(given: UserService, live: Mapping[str, object]) -> UserService:
    """Returns the user's settings with the live Service's ways of being published in place of their own."""
    other = {key: value for key, value in given.other_spec.items() if key not in _FOR_PUBLISHING}
    other |= {key: live[key] for key in _FOR_PUBLISHING if key in live}
    kind = str(live.get("type")) if live.get("type") in _TYPES else "ClusterIP"
    listed = [{**port, "nodePort": None} for port in given.ports]
    return given._replace(type=kind, ports=listed, other_spec=other)
