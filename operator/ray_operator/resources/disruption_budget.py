"""A PodDisruptionBudget: the fields that are read, which Pods one covers, and how ours is compared."""
# ruff: noqa: RUF012

from collections.abc import Mapping

from controller_runtime.objects import Kind
from controller_runtime.patches import merge_patch
from ray_api.meta import Json, Model, ObjectMeta
from ray_operator.reconcile.children import Desired
from ray_operator.state.stored import Applied

UNHEALTHY_POLICY = "unhealthyPodEvictionPolicy"


class DisruptionBudget(Model, frozen=True, kw_only=True):
    metadata: ObjectMeta
    spec: Json = {}

    def covers(self, labels: Mapping[str, str]) -> bool:
        """Whether the budget selects these labels. An empty selector matches all, and an absent one none."""
        selector = self.spec.get("selector")
        return (
            selector is not None
            and (selector.get("matchLabels") or {}).items() <= labels.items()
            and all(_meets(labels, each) for each in selector.get("matchExpressions") or ())
        )


def _meets(labels: Mapping[str, str], requirement: Json) -> bool:
    value, operator = labels.get(requirement["key"]), str(requirement["operator"])
    if operator in ("In", "NotIn"):
        return (value in (requirement.get("values") or ())) == (operator == "In")
    return (value is not None) == (operator == "Exists")


DISRUPTION_BUDGET = Kind(
    api_version="policy/v1",
    name="PodDisruptionBudget",
    plural="poddisruptionbudgets",
    type=DisruptionBudget,
    optional=True,
)


class DesiredDisruptionBudget(Desired):
    kind = DISRUPTION_BUDGET

    def changes(self, live: DisruptionBudget, applied_before: Applied) -> Json:
        spec = dict(self.body["spec"])
        if UNHEALTHY_POLICY not in live.spec:
            del spec[UNHEALTHY_POLICY]  # Kubernetes before 1.27 drops it.
        return merge_patch({"spec": live.spec}, {"spec": spec})
