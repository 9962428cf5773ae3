"""Which objects are a service's."""

from controller_runtime.objects import Object, controller_of, is_controlled_by
from ray_api import rayservice
from ray_api.rayservice import RayService
from ray_operator.services import origin_labels


def belongs(obj: Object, service: RayService) -> bool:
    """By its owner or, if it has none, by its labels."""
    if controller_of(obj):
        return is_controlled_by(obj, service)
    return origin_labels(rayservice.KIND, service.metadata.name).items() <= obj.metadata.labels.items()
