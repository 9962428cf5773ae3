"""Install the operator in the current context, remove it, or print its manifests."""

import argparse
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import yaml

from hack import variables, webhooks
from hack.image import architecture
from hack.kubectl import Kubectl, Object, as_list, condition
from hack.local.cluster import NODE_LABEL
from hack.manifests import INSTANCE, NAME, PART_OF, Installation, render
from hack.paths import crd_files
from hack.process import ToolError, run_main, say, wait_until
from ray_operator.plan import deployments as operators
from ray_operator.plan.survey import overlap

_OWNED_KINDS = (
    "validatingwebhookconfiguration,deployment,service,poddisruptionbudget,"
    "clusterrolebinding,clusterrole,rolebinding,role,sa"
)
_CERT_MANAGERS_KINDS = ",certificates.cert-manager.io,issuers.cert-manager.io"
# The server checks each object. kubectl's own check downloads the schemas of all kinds, which can time out.
_APPLY = (
    "apply",
    "--server-side",
    "--force-conflicts",
    "--field-manager=ray-operator-deploy",
    "--validate=false",
)
_TIMEOUT = 300
# What a container runtime says about an image for another architecture.
_WRONG_ARCHITECTURE = ("no match for platform", "no image found in", "exec format error")


def apply(kubectl: Kubectl, installation: Installation, *, keep_crds: bool = False) -> None:
    """Return once the operator is ready. Nothing is written unless every check passes."""
    installation = _fitted(kubectl, installation)
    objects = render(installation)
    namespaces = [obj for obj in objects if obj["kind"] == "Namespace"]
    owned = [obj for obj in objects if obj not in namespaces]
    deployments = [obj for obj in owned if obj["kind"] == "Deployment"]

    _preflight(kubectl, installation, deployments, keep_crds=keep_crds)
    _check_watched_namespaces(kubectl, installation)
    _check_other_installations(kubectl, installation)
    _check_helm_releases(kubectl, installation)
    _warn_about_architecture(kubectl, installation.image)

    say(f"Deploying {installation.image} to the namespace {installation.namespace}")
    if not kubectl.get("namespace", installation.namespace):
        kubectl("create", objects=namespaces)
    _install_crds(kubectl, keep=keep_crds)
    earlier = {pod["metadata"]["name"] for pod in kubectl.get("pod", f"--namespace={installation.namespace}")}
    kubectl(*_APPLY, objects=owned)
    for deployment in deployments:
        _wait_for_rollout(kubectl, deployment, earlier)
    _prune(kubectl, installation.namespace, keep=owned)
    say("The operator is ready")


def remove(kubectl: Kubectl, namespace: str) -> None:
    removed = _prune(kubectl, namespace, keep=[])
    if removed:
        say(f"Removed the operator. The namespace {namespace}, the CRDs and all Ray clusters remain")
    else:
        say(f"`make deploy` has installed nothing in the namespace {namespace}; set NAMESPACE for another")


def _fitted(kubectl: Kubectl, installation: Installation) -> Installation:
    """Add what depends on the cluster."""
    authority = webhooks.own_authority(kubectl, installation.namespace) if installation.webhooks else ""
    openshift = installation.openshift or kubectl.serves("route.openshift.io/v1")
    local_jaeger = installation.jaeger and _is_local(kubectl)
    return replace(installation, openshift=openshift, webhook_authority=authority, local_jaeger=local_jaeger)


def _is_local(kubectl: Kubectl) -> bool:
    """Whether this is the cluster of hack/local. Its user may always read nodes."""
    try:
        return bool(kubectl.get("node", f"--selector={NODE_LABEL}"))
    except ToolError:
        return False


def _preflight(
    kubectl: Kubectl, installation: Installation, deployments: list[Object], *, keep_crds: bool
) -> None:
    command = [str(Path(sys.executable).with_name(NAME)), "plan", "--preflight-only", "--filename=-"]
    if keep_crds:
        command.append("--keep-crds")
    if installation.watch:
        command.append(f"--watch-namespace={','.join(installation.watch)}")
    if subprocess.run([*command, *kubectl.flags], input=as_list(deployments), text=True).returncode != 0:
        raise ToolError("nothing was deployed, for the reason above")


def _check_watched_namespaces(kubectl: Kubectl, installation: Installation) -> None:
    for namespace in installation.watch:
        if namespace != installation.namespace and not kubectl.get("namespace", namespace):
            raise ToolError(f"WATCH names the namespace {namespace}, which does not exist; create it first")


def _check_other_installations(kubectl: Kubectl, installation: Installation) -> None:
    """Installations in different namespaces hold different leases, so both would act."""
    # By name, since an installation that was made with kustomize lacks the labels.
    selector = f"--field-selector=metadata.name={NAME}"
    for binding in kubectl.get("clusterrolebinding,rolebinding", "--all-namespaces", selector):
        served = binding["metadata"].get("namespace")
        homes = {each.get("namespace") for each in binding.get("subjects") or () if each["name"] == NAME}
        other = next(iter(homes - {installation.namespace, None}), None)
        # A RayCluster of the same name has a binding like this for its autoscaler.
        if (
            other
            and not binding["metadata"].get("ownerReferences")
            and (not installation.watch or served in (None, *installation.watch))
        ):
            raise ToolError(
                f"the operator in the namespace {other} already watches {served or 'all namespaces'}; "
                f"update it with NAMESPACE={other}, or first remove it (`make undeploy NAMESPACE={other}`)"
            )


def _check_helm_releases(kubectl: Kubectl, installation: Installation) -> None:
    charted = kubectl.get("deployment", "--all-namespaces", "--selector=helm.sh/chart")
    for deployment in filter(operators.is_from_our_chart, charted):
        namespace, release = deployment["metadata"]["namespace"], deployment["metadata"]["labels"][INSTANCE]
        maps = kubectl.get("configmap", f"--namespace={namespace}", f"--selector={INSTANCE}={release}")
        watched = operators.our_setup_among([deployment, *maps]).options.watch_namespace
        if deployment["spec"]["replicas"] and overlap(watched, installation.watch):
            raise ToolError(
                f"the Helm release {release} in the namespace {namespace} already watches "
                f"{', '.join(watched) or 'all namespaces'}; update it with `helm upgrade`, or uninstall it"
            )


def _warn_about_architecture(kubectl: Kubectl, image: str) -> None:
    """This is only a warning, since the registry's image of that name may differ from the local one."""
    if not (built_for := architecture(image)):
        return
    try:
        nodes = {node["status"]["nodeInfo"]["architecture"] for node in kubectl.get("node")} - {""}
    except ToolError:
        return
    if nodes and built_for not in nodes:
        say(
            f"warning: {image} was built here for {built_for}, but the nodes are {', '.join(sorted(nodes))}; "
            f"run `make image IMG={image} PLATFORM=linux/{min(nodes)}` and push it again"
        )


def _install_crds(kubectl: Kubectl, *, keep: bool) -> None:
    """Apply the CRDs and wait until they are served. With `keep`, apply only those that the cluster lacks."""
    files = {"crd/" + ".".join(reversed(path.stem.split("_"))): path for path in crd_files()}
    kept = {f"crd/{crd['metadata']['name']}" for crd in kubectl.get(*files)} if keep else set()
    if wanted := [path for name, path in files.items() if name not in kept]:
        kubectl(*_APPLY, *(f"--filename={path}" for path in wanted))

    # The operator exits when it finds no CRD, and Kubernetes is slow to restart it.
    def are_established() -> bool:
        return all(condition(crd, "Established").get("status") == "True" for crd in kubectl.get(*files))

    wait_until(are_established, "the CRDs to be established")


def _wait_for_rollout(kubectl: Kubectl, deployment: Object, earlier_pods: set[str]) -> None:
    name, namespace = deployment["metadata"]["name"], f"--namespace={deployment['metadata']['namespace']}"
    labels = deployment["spec"]["selector"]["matchLabels"]
    selector = "--selector=" + ",".join(f"{key}={value}" for key, value in labels.items())
    image = deployment["spec"]["template"]["spec"]["containers"][0]["image"]

    def is_ready() -> bool:
        if "successfully" in kubectl("rollout", "status", namespace, f"deployment/{name}", "--watch=false"):
            return True
        for pod in kubectl.get("pod", namespace, selector):
            if fault := _fault(pod, image, is_new=pod["metadata"]["name"] not in earlier_pods):
                raise ToolError(f"the Pod {pod['metadata']['name']} cannot start: {fault}")
        return False

    what = f"the Deployment {name}; see `kubectl {namespace} describe deployment/{name}` and its Pods"
    wait_until(is_ready, what, timeout=_TIMEOUT, interval=1)


def _fault(pod: Object, image: str, *, is_new: bool) -> str | None:
    """Say why waiting is of no use. A Pod from an earlier attempt may fail for what this one fixes."""
    for status in pod["status"].get("containerStatuses", ()):
        waiting = status["state"].get("waiting", {})
        match waiting.get("reason"):
            case "ImagePullBackOff" | "InvalidImageName" if pod["spec"]["containers"][0]["image"] == image:
                return _architecture_fault(waiting, image) or (
                    f"the cluster cannot pull {image}. Run `make image IMG=NAME`, push NAME "
                    "to a registry that the cluster can reach, and run `make deploy IMG=NAME`"
                )
            case "CrashLoopBackOff" if is_new:
                ended = status["lastState"].get("terminated", {})
                exited = f"it exits with {ended.get('exitCode')}. {ended.get('message', '')}".strip()
                return _architecture_fault(ended, image) or exited
    return None


def _architecture_fault(state: Object, image: str) -> str | None:
    if not any(sign in state.get("message", "") for sign in _WRONG_ARCHITECTURE):
        return None
    return (
        f"{image} is not built for its node's architecture, which `kubectl get nodes -L kubernetes.io/arch` "
        "shows. Run `make image IMG=NAME PLATFORM=linux/ARCHITECTURE` with a new tag, push it and deploy it"
    )


def _prune(kubectl: Kubectl, namespace: str, *, keep: list[Object]) -> list[Object]:
    """Delete what this installation owns and no longer wants, such as a Role in a namespace it has left."""

    def key(obj: Object) -> tuple[str, str | None, str]:
        return obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]

    kinds = _OWNED_KINDS + (_CERT_MANAGERS_KINDS if kubectl.serves("cert-manager.io/v1") else "")
    owned = kubectl.get(kinds, "--all-namespaces", f"--selector={PART_OF}={NAME},{INSTANCE}={namespace}")
    unwanted = [obj for obj in owned if key(obj) not in set(map(key, keep))]
    # The Pods go first, while the leader still has the right to give up its lease.
    if deployments := [obj for obj in unwanted if obj["kind"] == "Deployment"]:
        kubectl("delete", "--cascade=foreground", f"--timeout={_TIMEOUT}s", objects=deployments)
    if others := [obj for obj in unwanted if obj not in deployments]:
        kubectl("delete", objects=others)
    return unwanted


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m hack.deploy", description=__doc__)
    parser.add_argument("action", choices=("apply", "remove", "print"))
    parser.add_argument("variables", nargs="*", metavar="NAME=VALUE", help="as for `make deploy`")
    flags = parser.parse_args()
    given = variables.given(flags.variables)
    installation = variables.installation(given)
    if flags.action == "print":
        print(*(path.read_text() for path in crd_files()), yaml.dump_all(render(installation)), sep="---\n")
    elif flags.action == "apply":
        earlier = variables.installed(Kubectl(), installation.namespace)
        if kept := [f"{name}={value}" for name, value in earlier.items() if name not in given]:
            say(f"Keeping {' '.join(kept)}. To drop one, set it to nothing, as in GATES=")
        keep_crds = variables.is_on(given, "KEEP_CRDS")
        apply(Kubectl(), variables.installation(earlier | given), keep_crds=keep_crds)
    else:
        remove(Kubectl(), installation.namespace)


if __name__ == "__main__":
    run_main(main)
