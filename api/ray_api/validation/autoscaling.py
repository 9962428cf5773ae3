"""Rules for the autoscaler and the group settings that only it reads."""

from collections.abc import Iterator

from ray_api.problems import Problem
from ray_api.queries import AUTOSCALER_V2_ENV, autoscaler_v2, env_value, ray_container
from ray_api.raycluster import AUTOSCALER_VERSIONS, UPSCALING_MODES, AutoscalerOptions, RayClusterSpec
from ray_api.validation import shapes, syntax
from ray_api.versions import AUTOSCALER_V2_ALLOWS_RESTARTS, GROUP_PRIORITY, at_least

_GENERATED_COMMAND_ENV = "KUBERAY_GEN_AUTOSCALER_START_CMD"


def check_autoscaler_options(options: AutoscalerOptions, path: str) -> list[Problem]:
    problems = [
        *syntax.check_choice(options.version, AUTOSCALER_VERSIONS, f"{path}.version"),
        *syntax.check_choice(options.upscaling_mode, UPSCALING_MODES, f"{path}.upscalingMode"),
        *syntax.check_not_negative(options.idle_timeout_seconds, f"{path}.idleTimeoutSeconds"),
    ]
    if resources := shapes.read(options.resources or {}, shapes.Resources, f"{path}.resources", problems):
        shapes.check_quantities(resources, f"{path}.resources", problems)
    for index, mount in enumerate(options.volume_mounts):
        shapes.read(mount, shapes.VolumeMount, f"{path}.volumeMounts[{index}]", problems)
    for index, entry in enumerate(options.env):
        variable = shapes.read(entry, shapes.EnvVar, f"{path}.env[{index}]", problems)
        if variable and variable.name == _GENERATED_COMMAND_ENV:
            problems.append(Problem(f"{path}.env[{index}]", f"the operator sets {variable.name}; remove it"))
    return problems


def check_version_switch(spec: RayClusterSpec, root: str) -> Iterator[Problem]:
    """Check the variable that selects the autoscaler version. The head's template must be well-formed."""
    switch = env_value(ray_container(spec.head_group_spec.template), AUTOSCALER_V2_ENV)
    if not spec.enable_in_tree_autoscaling:
        if switch in ("1", "true"):
            yield Problem(
                f"{root}.enableInTreeAutoscaling",
                f"is off, but the head sets {AUTOSCALER_V2_ENV}; turn it on or remove the variable",
            )
    elif switch is not None and spec.autoscaler_options and spec.autoscaler_options.version:
        yield Problem(
            f"{root}.autoscalerOptions.version",
            f"conflicts with {AUTOSCALER_V2_ENV} on the head; remove the variable",
        )


def check_restart_policy(spec: RayClusterSpec, pod: shapes.PodSpec, path: str) -> Iterator[Problem]:
    if at_least(spec.ray_version, AUTOSCALER_V2_ALLOWS_RESTARTS):
        return
    # Check only an explicit v2. Existing clusters where Ray chooses v2 by default run with any policy.
    explicit_v2 = spec.autoscaler_options is not None and spec.autoscaler_options.version == "v2"
    if spec.enable_in_tree_autoscaling and explicit_v2 and pod.restart_policy not in ("", "Never"):
        yield Problem(
            f"{path}.spec.restartPolicy",
            f"must be Never with autoscaler v2 before Ray {AUTOSCALER_V2_ALLOWS_RESTARTS}; remove it",
        )


def check_group_scaling(spec: RayClusterSpec, root: str, *, head_readable: bool) -> Iterator[Problem]:
    """Check each group's autoscaling settings.

    If the head's template is malformed, the autoscaler version is unknown and is not checked.
    """
    for index, group in enumerate(spec.worker_group_specs):
        path = f"{root}.workerGroupSpecs[{index}]"
        if group.suspend and spec.enable_in_tree_autoscaling:
            yield Problem(f"{path}.suspend", "cannot be used with autoscaling; set maxReplicas to 0 instead")
        needing_v2 = []
        if group.idle_timeout_seconds is not None:
            needing_v2.append("idleTimeoutSeconds")
            yield from syntax.check_not_negative(group.idle_timeout_seconds, f"{path}.idleTimeoutSeconds")
        if group.priority:
            needing_v2.append("priority")
            yield from syntax.check_ray_version(spec.ray_version, GROUP_PRIORITY, f"{path}.priority")
        if needing_v2 and head_readable and not autoscaler_v2(spec):
            for name in needing_v2:
                yield Problem(
                    f"{path}.{name}", "needs autoscaler v2; set autoscalerOptions.version to v2 or remove it"
                )
