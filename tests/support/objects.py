"""Questions about Kubernetes objects as plain dicts."""

from datetime import datetime

from tests.support.kube import condition


def name_of(obj):
    return obj["metadata"]["name"]


def labels_of(obj):
    return obj["metadata"].get("labels", {})


def annotations_of(obj):
    return obj["metadata"].get("annotations", {})


def created_at(obj):
    return datetime.fromisoformat(obj["metadata"]["creationTimestamp"]).timestamp()


def image_of(pod):
    return pod["spec"]["containers"][0]["image"]


def container_of(pod, name="ray"):
    spec = pod["spec"]
    return next(
        each for each in (*spec["containers"], *spec.get("initContainers", ())) if each["name"] == name
    )


def env_of(pod, container="ray"):
    """Each variable's literal value, or else its source."""
    variables = container_of(pod, container).get("env", ())
    return {each["name"]: each.get("valueFrom") or each.get("value", "") for each in variables}


def ports_of(service):
    return {port["name"]: port["port"] for port in service["spec"].get("ports", ())}


def is_ready(pod):
    return condition(pod, "Ready").get("status") == "True" and "deletionTimestamp" not in pod["metadata"]
