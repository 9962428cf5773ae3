"""The steps that a RayService's plan can have, besides those for its Services."""

from ray_operator.reconcile.plan import StepType


class ServiceStep(StepType):
    CREATE_CLUSTER = "create RayCluster {}"
    ANNOTATE_CLUSTER = "annotate RayCluster {}"
    UPDATE_CLUSTER = "update RayCluster {}"
    SUSPEND_CLUSTER = "suspend RayCluster {}"
    DELETE_CLUSTER = "delete RayCluster {}"
    LABEL_HEAD = "label the head of {}"
    SAVE_CONFIG = "save the Serve config in Secret {}"
    POINT_SERVICE = "point Service {} at RayCluster {}"
    SET_WEIGHTS = "set the weights of HTTPRoute {}"
