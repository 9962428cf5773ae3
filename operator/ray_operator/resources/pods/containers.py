"""Small edits to a container or Pod spec that is being built."""

from collections.abc import Iterable

from ray_api.meta import Json


def variable(name: str, value: str) -> Json:
    return {"name": name, "value": value}


def from_field(name: str, path: str) -> Json:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def append(target: Json, key: str, items: Iterable[Json]) -> None:
    """Append items to a list field. It builds a new list, because the old one may be shared with the spec."""
    if combined := [*(target.get(key) or ()), *items]:
        target[key] = combined


def add_missing(target: Json, key: str, items: Iterable[Json]) -> None:
    """Append the items whose name the list does not have yet."""
    present = {item.get("name") for item in target.get(key) or ()}
    append(target, key, [item for item in items if item["name"] not in present])


def mount(pod: Json, container: Json, volume: Json, path: str, *, read_only: bool = False) -> None:
    """Mount a volume, unless the path is already mounted. A user's volume of the same name is reused."""
    if any(each.get("mountPath") == path for each in container.get("volumeMounts") or ()):
        return
    add_missing(pod, "volumes", [volume])
    extra = {"readOnly": True} if read_only else {}
    append(container, "volumeMounts", [{"name": volume["name"], "mountPath": path, **extra}])


def users_command(container: Json) -> str:
    """Join the command and arguments without quotes, because manifests put shell text there."""
    return "".join(f" {word} " for key in ("command", "args") for word in container.get(key) or ())


def starts_ray_itself(container: Json) -> bool:
    return "ray start" in users_command(container)


def fixed_resources(cpu: str, memory: str) -> Json:
    return {"limits": {"cpu": cpu, "memory": memory}, "requests": {"cpu": cpu, "memory": memory}}


def amounts(container: Json, which: str) -> Json:
    """Return a container's "limits" or "requests"."""
    return (container.get("resources") or {}).get(which) or {}


def cpu_and_memory(container: Json) -> Json:
    """Return the container's `resources`, without anything but CPU and memory."""
    kept = {
        which: {
            name: amount for name, amount in amounts(container, which).items() if name in ("cpu", "memory")
        }
        for which in ("limits", "requests")
    }
    return {which: given for which, given in kept.items() if given}
