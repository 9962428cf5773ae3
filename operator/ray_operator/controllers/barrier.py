"""Which objects a new leader may annotate for a moment, to learn that its cache has caught up."""

from controller_runtime.barrier import Barrier
from controller_runtime.objects import Object, controller_of
from ray_api import GROUP, labels, rayjob
from ray_api.raycluster import RayCluster
from ray_api.rayservice import RayService
from ray_operator.reconcile.driver import other_manager


def _is_ours(obj: Object) -> bool:
    if isinstance(obj, RayCluster | RayService | rayjob.RayJob):
        return not other_manager(obj)
    owner = controller_of(obj)
    is_submitter = obj.metadata.labels.get(labels.ORIGINATED_FROM_CRD) == rayjob.KIND
    return owner is not None and (owner.api_version.startswith(f"{GROUP}/") or is_submitter)


BARRIER = Barrier("operator.ray.io/new-leader", _is_ours)
