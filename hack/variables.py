"""The variables of `make deploy`: those that are given, and those of the installation that it replaces."""

from collections.abc import Mapping, Sequence

from hack.kubectl import Kubectl
from hack.manifests import DEFAULT_IMAGE, DEFAULT_NAMESPACE, JAEGER, NAME, Installation
from hack.process import ToolError
from ray_operator.command.parsing import misspelt
from ray_operator.plan import deployments

_NAMES = (
    *("IMG", "NAMESPACE", "WATCH", "GATES", "SCHEDULER"),
    *("WEBHOOKS", "OPENSHIFT", "JAEGER", "KUBERNETES_PROXY", "KEEP_CRDS"),
)
_ON, _OFF = ("1", "true", "yes", "on"), ("", "0", "false", "no", "off")


def given(assignments: Sequence[str]) -> dict[str, str]:
    """Read `NAME=value` words. Raises ToolError for a misspelt name, whose default would apply unnoticed."""
    variables = {name: value.strip() for name, _, value in (each.partition("=") for each in assignments)}
    for name in variables:
        if meant := misspelt(name, _NAMES):
            raise ToolError(f"there is no variable {name}; write {meant}")
    return variables


def installed(kubectl: Kubectl, namespace: str) -> dict[str, str]:
    """Return the variables that describe the namespace's operator, but none that is at its default."""
    found = kubectl.get("deployment", NAME, JAEGER, f"--namespace={namespace}")
    by_name = {each["metadata"]["name"]: each for each in found}
    if NAME not in by_name:
        return {}
    setup = deployments.setup(by_name[NAME], None)
    options = setup.options
    variables = {
        "IMG": by_name[NAME]["spec"]["template"]["spec"]["containers"][0]["image"],
        "WATCH": ",".join(options.watch_namespace),
        "GATES": ",".join(f"{name}={str(on).lower()}" for name, on in options.feature_gates),
        "SCHEDULER": options.scheduler,
        "WEBHOOKS": "1" if setup.environ.get("ENABLE_WEBHOOKS") == "true" else "",
        "JAEGER": "1" if JAEGER in by_name else "",
        "KUBERNETES_PROXY": "1" if options.use_kubernetes_proxy else "",
    }
    return {name: value for name, value in variables.items() if value}


def is_on(variables: Mapping[str, str], name: str) -> bool:
    value = variables.get(name, "")
    if value.lower() not in _ON + _OFF:
        raise ToolError(f"{name} is {value!r}; set it to 1 or 0")
    return value.lower() in _ON


def installation(variables: Mapping[str, str]) -> Installation:
    def words(name: str) -> list[str]:
        return variables.get(name, "").replace(",", " ").split()

    return Installation(
        image=variables.get("IMG") or DEFAULT_IMAGE,
        namespace=variables.get("NAMESPACE") or DEFAULT_NAMESPACE,
        watch=tuple(sorted(set(words("WATCH")))),
        gates=tuple(words("GATES")),
        scheduler=variables.get("SCHEDULER", ""),
        jaeger=is_on(variables, "JAEGER"),
        kubernetes_proxy=is_on(variables, "KUBERNETES_PROXY"),
        openshift=is_on(variables, "OPENSHIFT"),
        webhooks=is_on(variables, "WEBHOOKS"),
    )
