"""What a Pod's status says: whether it works and, if not, why."""

from ray_operator.kube.views import ContainerStatus, Pod, StateDetail, StatusCondition
from ray_operator.state.stored import REPLACE_ON_EXIT

_JUST_STARTING = ("ContainerCreating", "PodInitializing")
_CANNOT_RUN = (
    "CrashLoopBackOff",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
)
_LONGEST_DETAIL = 300


def condition(pod: Pod, kind: str) -> StatusCondition | None:
    for each in pod.status.conditions:
        if each.type == kind:
            return each
    return None


def is_scheduled(pod: Pod) -> bool:
    scheduled = condition(pod, "PodScheduled")
    return pod.status.phase != "Pending" or (scheduled is not None and scheduled.status == "True")


def is_running(pod: Pod) -> bool:
    return pod.status.phase == "Running" and not pod.terminating and not _exit_before_restart(pod)


def is_ready(pod: Pod) -> bool:
    ready = condition(pod, "Ready")
    return ready is not None and ready.status == "True" and is_running(pod)


def ray_status(pod: Pod) -> ContainerStatus | None:
    """Returns the Ray container's status. It need not be first, since the kubelet sorts them by name."""
    for each in pod.status.container_statuses:
        if each.name == pod.ray_container.name:
            return each
    return None


def waits_only_for_ray_probe(pod: Pod) -> bool:
    """Whether everything runs, and only the Ray container's readiness probe has not passed."""
    ray = ray_status(pod)
    if not is_running(pod) or ray is None or ray.state.running is None:
        return False
    return all(each.ready for each in pod.status.container_statuses if each is not ray)


def ray_is_ready(pod: Pod) -> bool:
    """Whether the Pod is ready, or would be but for a sidecar."""
    ray, status = ray_status(pod), pod.status
    # A Pod on a lost node is not ready, although all of its containers still are.
    lacks_a_container = not all(
        each.ready for each in (*status.init_container_statuses, *status.container_statuses)
    )
    return is_ready(pod) or (is_running(pod) and ray is not None and ray.ready and lacks_a_container)


def has_stopped(pod: Pod) -> bool:
    """Whether all of the Pod's containers have exited for good."""
    return pod.status.phase in ("Failed", "Succeeded")


def has_ended(pod: Pod) -> bool:
    """Whether Ray has exited in the Pod and is not to run there again."""
    if has_stopped(pod) or _exit_before_restart(pod):
        return True
    policy = "Never" if REPLACE_ON_EXIT in pod.metadata.annotations else pod.spec.restart_policy
    ray = None if policy == "Always" else ray_status(pod)
    end = ray.state.terminated if ray else None
    return end is not None and (policy == "Never" or not end.exit_code)


def was_disrupted(pod: Pod) -> bool:
    """Whether the Pod has ended because of its node, as in a preemption, a shutdown or memory pressure."""
    target = condition(pod, "DisruptionTarget")
    # Before Kubernetes 1.26, a node's shutdown gave a Pod only this reason.
    disrupted = (target is not None and target.status == "True") or pod.status.reason == "Terminated"
    return disrupted and has_ended(pod)


def _exit_before_restart(pod: Pod) -> StateDetail | None:
    """Returns how Ray exited, if the kubelet is restarting it in a Pod that is to be replaced instead."""
    ray = ray_status(pod) if REPLACE_ON_EXIT in pod.metadata.annotations else None
    return ray.last_state.terminated if ray else None


def failure_cause(pod: Pod) -> str:
    if pod.status.reason:
        return _with_detail(pod.status.reason, pod.status.message)
    failed_to_start = (
        each
        for each in pod.status.init_container_statuses
        if (end := each.state.terminated) and end.exit_code
    )
    if end := _exit_before_restart(pod):
        return f"container {pod.ray_container.name} {_exit(end)}"
    for container in (*failed_to_start, ray_status(pod), *pod.status.container_statuses):
        if container and container.state.terminated:
            return f"container {container.name} {_exit(container.state.terminated)}"
    return f"phase {pod.status.phase}"


def why_stuck(pod: Pod) -> str | None:
    """Returns what is wrong with a Pod that is not ready, or None if it may just be starting."""
    if pod.terminating:
        finalizers = ", ".join(pod.metadata.finalizers)
        return f"is terminating, held by {finalizers}" if finalizers else "is terminating"
    if has_ended(pod):
        return f"has ended: {failure_cause(pod)}"
    scheduled = condition(pod, "PodScheduled")
    if scheduled and scheduled.status == "False":
        return f"is not scheduled: {_with_detail(scheduled.reason, scheduled.message)}"
    for container in (*pod.status.init_container_statuses, *pod.status.container_statuses):
        waiting, last_exit = container.state.waiting, container.last_state.terminated
        if waiting and waiting.reason not in _JUST_STARTING:
            # A crash loop's own message changes with each delay, and says less than the exit does.
            detail = f"it {_exit(last_exit)}" if last_exit else waiting.message
            return f"cannot run container {container.name}: {_with_detail(waiting.reason, detail)}"
        if container.state.terminated and container.state.terminated.exit_code:
            problem = f"has a container, {container.name}, that {_exit(container.state.terminated)}"
            if pod.spec.restart_policy == "Never":
                problem += "; its restartPolicy is Never, so delete the Pod to get that container back"
            return problem
    return None


def is_stuck(pod: Pod) -> bool:
    """Whether `why_stuck` names a fault, and not just a Pod that is leaving or waits for its turn."""
    scheduled = condition(pod, "PodScheduled")
    gated = scheduled is not None and scheduled.reason == "SchedulingGated"
    return not (pod.terminating or gated or is_ready(pod)) and why_stuck(pod) is not None


def cannot_run(pod: Pod) -> bool:
    """Whether the Pod is stuck on a bad image or in a crash loop. A missing node or Secret may come."""
    containers = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    return is_stuck(pod) and any(
        each.state.waiting and each.state.waiting.reason in _CANNOT_RUN for each in containers
    )


def startup_progress(pod: Pod) -> str:
    """Returns how far a Pod has come that is neither ready nor stuck."""
    if pod.status.phase == "Running":
        return "is running, but not ready"
    waited_for = [each.name for each in pod.status.init_container_statuses if each.state.running]
    return f"waits for init container {waited_for[0]}" if waited_for else "is starting"


def _exit(end: StateDetail) -> str:
    return f"exited with code {end.exit_code}" + (f" ({end.reason})" if end.reason else "")


def _with_detail(reason: str, detail: str) -> str:
    return f"{reason}: {detail[:_LONGEST_DETAIL]}" if detail else reason
