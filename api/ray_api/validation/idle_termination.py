"""Rules for `idleTerminationOptions`. Ray acts on the options even when they are invalid."""

from collections.abc import Iterator, Mapping

from ray_api.annotations import ENABLE_SERVE_SERVICE
from ray_api.problems import Problem
from ray_api.queries import autoscaler_v2
from ray_api.raycluster import IDLE_DELETE, IDLE_POLICIES, IdleTerminationOptions, RayClusterSpec
from ray_api.validation import syntax
from ray_api.versions import IDLE_TERMINATION

FIELD = "idleTerminationOptions"


def check(spec: RayClusterSpec, root: str, *, head_readable: bool) -> Iterator[Problem]:
    options, path = spec.idle_termination_options, f"{root}.{FIELD}"
    if options is None:
        return
    yield from syntax.check_not_negative(options.timeout_seconds, f"{path}.timeoutSeconds")
    yield from syntax.check_choice(options.policy, IDLE_POLICIES, f"{path}.policy")
    yield from syntax.check_ray_version(spec.ray_version, IDLE_TERMINATION, path)
    if not spec.enable_in_tree_autoscaling:
        yield Problem(path, "needs Ray's autoscaler; set enableInTreeAutoscaling to true or remove it")
    elif head_readable and not autoscaler_v2(spec):
        yield Problem(path, "needs autoscaler v2; set autoscalerOptions.version to v2 or remove it")


def check_owner(spec: RayClusterSpec, owner_kind: str | None, root: str) -> Iterator[Problem]:
    if owner_kind in ("RayJob", "RayService"):
        for name, value in ((FIELD, spec.idle_termination_options), ("idleSuspend", spec.idle_suspend)):
            if value:
                yield Problem(
                    f"{root}.{name}",
                    f"cannot be set for a {owner_kind}'s cluster, which its owner ends; remove it",
                )


def warnings(spec: RayClusterSpec, annotations: Mapping[str, str]) -> Iterator[Problem]:
    if spec.idle_termination_options and annotations.get(ENABLE_SERVE_SERVICE) == "true":
        yield serve_warning(spec.idle_termination_options, "has a serve Service")


def serve_warning(options: IdleTerminationOptions, evidence: str) -> Problem:
    fate = "deleted" if options.policy == IDLE_DELETE else "suspended"
    return Problem(
        f"spec.{FIELD}",
        f"the cluster {evidence}, but Ray counts Serve traffic as idle, so it will be {fate} after "
        f"{options.timeout_seconds} s without a driver; remove the options, or use a RayService",
    )
