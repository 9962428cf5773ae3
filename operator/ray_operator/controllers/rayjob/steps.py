"""The steps that a RayJob's plan can have, beside those for its Service."""

from ray_operator.reconcile.plan import StepType


class JobStep(StepType):
    CREATE_CLUSTER = "create RayCluster {}"
    ADOPT_CLUSTER = "adopt RayCluster {}"
    UPDATE_BUDGET = "update the disruption budget of RayCluster {}"
    DELETE_CLUSTER = "delete RayCluster {}"
    DELETE_WORKERS = "suspend the workers of RayCluster {}"
    ANNOTATE_HEAD = "annotate the head Pod for node autoscalers"
    STORE_JOB = "store the job in Secret {}"
    RELEASE_SUBMITTER = "let the submitter submit the job"
    CREATE_SUBMITTER = "create the submitter's Job"
    STOP_SUBMITTER = "stop the submitter's Job"
    DELETE_SUBMITTER = "delete the submitter's Job"
    DELETE_SELF = "delete the RayJob"
