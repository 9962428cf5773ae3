"""Objects that others keep in a cluster: tokens, owners, operators and CRDs."""


def owned_by(owner, **changes):
    """The `ownerReferences` that make `owner`, a dict, the controller."""
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    return [{"apiVersion": "v1", "kind": "ConfigMap", "controller": True, **identity, **changes}]


def token_secret(name):
    metadata, data = {"name": name}, {"auth_token": "mine"}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}


def another_owner(kube):
    """Create a ConfigMap, and return the `ownerReferences` that make it an object's controller."""
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "owner-"}}
    return owned_by(kube.create(config_map))


def deployment(name, image, *args, replicas=1, volumes=(), **container):
    labels = {"app.kubernetes.io/name": name}
    pod = {"containers": [{"name": "manager", "image": image, "args": args, **container}], "volumes": volumes}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "labels": labels},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


def kuberay_operator(*args, **fields):
    return deployment("kuberay-operator", "quay.io/kuberay/operator:v1.7.0", *args, **fields)


def bare_crd(group, kind):
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    plural = f"{kind.lower()}s"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }
