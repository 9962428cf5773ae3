"""Reads a RayJob's Volcano PodGroup."""

from dataclasses import replace

from controller_runtime.errors import DecodeError, RequestError
from controller_runtime.reconcile import Context
from ray_api import rayjob
from ray_api.annotations import VOLCANO_POD_GROUP
from ray_api.conditions import UNSUPPORTED
from ray_api.problems import Problem
from ray_operator.controllers.definition import Dependencies
from ray_operator.controllers.rayjob.model import Observed, PodGroupRead
from ray_operator.resources.schedulers.volcano import SCHEDULER
from ray_operator.settings import VOLCANO


async def observe_pod_group(context: Context, dependencies: Dependencies, observed: Observed) -> Observed:
    """Adds `pod_group`, and a problem if the RayJob needs one and a CRD or a permission is missing."""
    metadata, wanted = observed.job.metadata, dependencies.settings.batch_scheduler == VOLCANO
    # Once Volcano is switched off, only the attempt's Pods show that there is a PodGroup to delete.
    in_use = wanted or any(VOLCANO_POD_GROUP in pod.metadata.annotations for pod in observed.pods)
    if not in_use or observed.record.shared or metadata.deletion_timestamp:
        return observed
    kind = SCHEDULER.pod_group.kind
    if missing := await dependencies.optional_kinds.unavailable(context, [kind], metadata.namespace):
        if not wanted or (observed.state == rayjob.VALIDATION_FAILED and not observed.is_admitted):
            return observed
        if observed.state in rayjob.FINISHED_STATES:
            return replace(observed, pod_group=PodGroupRead(postponed=True))
        problem = Problem(f"--batch-scheduler={VOLCANO}", missing, UNSUPPORTED)
        validated = replace(observed.validated, problems=[problem, *observed.validated.problems])
        return replace(observed, validated=validated, pod_group=PodGroupRead(error=missing))
    try:
        live = await context.client.get(kind, metadata.namespace, SCHEDULER.pod_group_name(metadata.name))
    except (RequestError, DecodeError) as error:
        return replace(observed, pod_group=PodGroupRead(error=str(error)))
    return replace(observed, pod_group=PodGroupRead(live))
