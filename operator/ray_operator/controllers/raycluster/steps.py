"""The steps that a RayCluster's plan can have, besides those for its child objects."""

from ray_operator.reconcile.plan import StepType


class ClusterStep(StepType):
    ADOPT_PODS = "adopt Pods"
    ADOPT = "adopt {} {}"
    RECREATE = "recreate the cluster"
    SUSPEND = "suspend the cluster"
    DELETE_ALL_PODS = "delete the Pods"
    START_REDIS_CLEANUP = "start the Redis clean-up"
    START_REDIS_CLEANUP_LIKE_HEAD = "start the Redis clean-up with the head's CPU and memory"
    PERMIT_REDIS_CLEANUP = "let the Redis clean-up erase the keys"

    CREATE_TOKEN = "create the token Secret"
    DELETE_TOKEN = "delete the token Secret"
    STORE_REDIS_PASSWORD = "store the Redis password in a Secret"

    CREATE_HEAD = "create the head Pod"
    ANNOTATE_HEAD = "annotate the head Pod"
    UNLIST_HEAD = "take the stranded head Pod out of its Services"
    DELETE_ENDED_HEAD = "delete the head Pod that has ended"
    DELETE_SECOND_HEAD = "delete a second head Pod"

    CREATE_WORKERS = "create Pods for group {}"
    DELETE_GROUP = "delete the Pods of group {}"
    DELETE_NAMED_WORKERS = "delete the named Pods of group {}"
    DELETE_WRONG_SIZE_REPLICAS = "delete the replicas of group {} that do not match numOfHosts"
    DELETE_SURPLUS_WORKERS = "delete the surplus Pods of group {}"
    DELETE_ENDED_WORKERS = "delete the ended Pods of group {}"
    ROLL_WORKERS = "update the Pods of group {}"
