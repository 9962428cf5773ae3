"""Render config/ for one installation."""

import copy
import json
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from controller_runtime.errors import FatalError
from hack.kubectl import Kubectl, Object
from hack.paths import REPO
from hack.process import ToolError
from ray_api.validation.syntax import is_dns_label
from ray_operator.command import flags, gates
from ray_operator.command.options import Options

NAME = "ray-operator"
JAEGER = "ray-operator-jaeger"
WEBHOOK = "ray-operator-webhook"
DEFAULT_IMAGE = "localhost/ray-operator:dev"
DEFAULT_NAMESPACE = "ray-system"
PART_OF = "app.kubernetes.io/part-of"
INSTANCE = "app.kubernetes.io/instance"
_WATCH_FLAG = "--watch-namespace="


@dataclass(frozen=True, kw_only=True)
class Installation:
    image: str = DEFAULT_IMAGE
    namespace: str = DEFAULT_NAMESPACE
    watch: tuple[str, ...] = ()
    jaeger: bool = False
    local_jaeger: bool = False
    """Replaces that Jaeger with the one of which the local cluster has an image."""
    kubernetes_proxy: bool = False
    gates: tuple[str, ...] = ()
    """Each is `NAME`, `NAME=true` or `NAME=false`."""
    scheduler: str = ""
    openshift: bool = False
    webhooks: bool = False
    webhook_authority: str = ""
    """The caBundle for the user's own certificate. Without one, cert-manager issues the certificate."""

    def __post_init__(self) -> None:
        for name in (self.namespace, *self.watch):
            if not is_dns_label(name):
                raise ToolError(f"{name!r} cannot name a namespace: use up to 63 of a-z, 0-9 and '-'")

    def feature_flags(self) -> list[str]:
        """Return the flags that this adds to config/manager. Raises ToolError if the operator refuses one."""
        given = [f"--feature-gates={gate if '=' in gate else gate + '=true'}" for gate in self.gates]
        others = [f"--batch-scheduler={self.scheduler}"] if self.scheduler else []
        others += ["--use-kubernetes-proxy"] if self.kubernetes_proxy else []
        try:
            options = Options.from_flags(flags.parser().parse(given + others))
        except FatalError as error:
            raise ToolError(f"the operator would not start: {error}") from None
        if refusals := options.refusals({}):
            raise ToolError(f"the operator would not start: {'; '.join(refusals)}")
        changed = [
            f"--feature-gates={name}={str(is_on).lower()}"
            for name in gates.HONOURED
            if (is_on := gates.is_on(name, dict(options.feature_gates))) != gates.is_on(name, {})
        ]
        return changed + others


def components_by_flag() -> dict[str, str]:
    """Return the folders in config/components that add a flag, by that flag. The chart picks them alike."""
    return {
        operation["value"]: path.parent.name
        for path in sorted(REPO.glob("config/components/*/kustomization.yaml"))
        for patch in yaml.safe_load(path.read_text()).get("patches", ())
        if patch.get("target", {}).get("kind") == "Deployment"
        for operation in yaml.safe_load(patch["patch"])
        if operation["path"].endswith("/args/-")
    }


def render(installation: Installation) -> list[Object]:
    """Return config/default adjusted for the installation, with its namespace as the instance label.

    The CRDs are left out, because they need no change and are slow to process.
    """
    objects = []
    for obj in _kustomize(installation):
        if obj["kind"] != "Namespace":
            labels = obj["metadata"].setdefault("labels", {})
            labels |= {PART_OF: NAME, INSTANCE: installation.namespace}
        if obj["kind"] == "ValidatingWebhookConfiguration":
            _place_webhooks(obj, installation)
        elif obj["kind"] == "Certificate":
            obj["spec"]["dnsNames"] = [f"{WEBHOOK}.{installation.namespace}.svc"]
        elif "rules" in obj:
            obj["rules"] = _in_use(obj["rules"], installation)
        if obj["metadata"]["name"] != NAME:
            objects.append(obj)
        elif obj["kind"] in ("Role", "RoleBinding"):
            objects += _in_each(installation.watch, obj)
        else:
            objects.append(_configured(obj, installation) if obj["kind"] == "Deployment" else obj)
    return objects


def _kustomize(installation: Installation) -> list[Object]:
    wanted_flags = installation.feature_flags()
    # Rules are added to the ClusterRole before `namespaced` makes a Role of it.
    chosen = {
        **{name: flag in wanted_flags for flag, name in components_by_flag().items() if name != "namespaced"},
        "openshift": installation.openshift,
        "namespaced": bool(installation.watch),
        "jaeger": installation.jaeger,
        "webhooks": installation.webhooks,
        "webhook-certificate": installation.webhooks and not installation.webhook_authority,
    }
    with tempfile.TemporaryDirectory() as folder:
        # kustomize takes only relative paths.
        config = os.path.relpath(REPO / "config", Path(folder).resolve())
        components = [f"{config}/components/{name}" for name, wanted in chosen.items() if wanted]
        if installation.local_jaeger:
            components.append(f"{config}/../hack/local/jaeger")
        overlay = {
            "namespace": installation.namespace,
            "resources": [f"{config}/rbac", f"{config}/manager"],
            "components": components,
        }
        Path(folder, "kustomization.yaml").write_text(json.dumps(overlay))
        return list(yaml.load_all(Kubectl()("kustomize", folder), yaml.CSafeLoader))


def _in_use(rules: list[Object], installation: Installation) -> list[Object]:
    """Return the rules without those that only a feature gate uses which is off."""
    given = dict(flags.parser().parse(["--feature-gates=", *installation.feature_flags()]).feature_gates)
    by_gate = yaml.safe_load((REPO / "config/rbac/gated.yaml").read_text())
    unused = [
        each for name, gated in by_gate.items() if not gates.is_on(name, given) for each in gated["rules"]
    ]
    return [rule for rule in rules if not any(fields.items() <= rule.items() for fields in unused)]


def _in_each(namespaces: tuple[str, ...], obj: Object) -> Iterator[Object]:
    for namespace in namespaces:
        placed = copy.deepcopy(obj)
        placed["metadata"]["namespace"] = namespace
        yield placed


def _place_webhooks(configuration: Object, installation: Installation) -> None:
    metadata, namespace = configuration["metadata"], installation.namespace
    metadata["name"] = f"{NAME}.{namespace}"
    if not installation.webhook_authority:
        metadata["annotations"]["cert-manager.io/inject-ca-from"] = f"{namespace}/{WEBHOOK}"
    for webhook in configuration["webhooks"]:
        if installation.webhook_authority:
            webhook["clientConfig"]["caBundle"] = installation.webhook_authority
        if installation.watch:
            watched = {
                "key": "kubernetes.io/metadata.name",
                "operator": "In",
                "values": [*installation.watch],
            }
            webhook["namespaceSelector"] = {"matchExpressions": [watched]}


def _configured(deployment: Object, installation: Installation) -> Object:
    container = deployment["spec"]["template"]["spec"]["containers"][0]
    container["image"] = installation.image
    watch = _WATCH_FLAG + ",".join(installation.watch)
    container["args"] = [watch if flag.startswith(_WATCH_FLAG) else flag for flag in container["args"]]
    # A feature that needs no rights has no component to add its flag.
    container["args"] += [flag for flag in installation.feature_flags() if flag not in container["args"]]
    return deployment
