"""Small manifests of the Ray resources, as plain dicts.

Keyword arguments are the API's own field names, laid over the defaults: `ray_cluster(suspend=True)`,
`group("gpu", replicas=2, numOfHosts=4)`, `head(template=template(env=[...]))`.
"""

import copy

IMAGE = "rayproject/ray:2.60.0"
RAY_VERSION = "2.60.0"
NO_AUTH = {"mode": "disabled"}
"""The `authOptions` with which a cluster's dashboard may be published without a token."""
SERVE_CONFIG = "applications:\n- name: app\n  import_path: app:app\n"


def merged(base, changes):
    """A copy of `base` with `changes` applied as in a JSON merge patch: None removes a key."""
    result = copy.deepcopy(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merged(result[key], value)
        else:
            result[key] = copy.deepcopy(value)
    return result


def template(*, labels=None, annotations=None, finalizers=None, pod=None, **container):
    """A Pod template. `pod` holds fields of its spec; the other keywords, those of its Ray container."""
    ray = {"name": "ray", "image": IMAGE, "resources": {"limits": {"cpu": "1", "memory": "1Gi"}}}
    metadata = merged({}, {"labels": labels, "annotations": annotations, "finalizers": finalizers})
    spec = merged({"containers": [merged(ray, container)]}, pod or {})
    return {**({"metadata": metadata} if metadata else {}), "spec": spec}


def head(**fields):
    return {"template": template(), **fields}


def group(name="small", replicas=1, **fields):
    return {"groupName": name, "replicas": replicas, "template": template(), **fields}


def cluster_spec(*, head=None, groups=None, **fields):
    """A head and, unless `groups` is given, one group `small` of one worker."""
    spec = {
        "rayVersion": RAY_VERSION,
        "headGroupSpec": head or {"template": template()},
        "workerGroupSpecs": [group()] if groups is None else list(groups),
    }
    return merged(spec, fields)


def ray_cluster(name="demo", *, labels=None, annotations=None, **spec):
    """`spec` is as for `cluster_spec`."""
    return _resource("RayCluster", name, labels, annotations, cluster_spec(**spec))


def ray_service(name="demo", *, labels=None, annotations=None, cluster=None, **fields):
    """`cluster` is a `cluster_spec()`."""
    spec = {"serveConfigV2": SERVE_CONFIG, "rayClusterConfig": cluster or cluster_spec()}
    return _resource("RayService", name, labels, annotations, merged(spec, fields))


def job_spec(*, cluster=None, **fields):
    """`cluster` is a `cluster_spec()`. With `clusterSelector`, there is none unless it is given."""
    if cluster is None and "clusterSelector" not in fields:
        cluster = cluster_spec()
    return merged({"entrypoint": "python job.py"}, {"rayClusterSpec": cluster, **fields})


def ray_job(name="demo", *, labels=None, annotations=None, **spec):
    """`spec` is as for `job_spec`."""
    return _resource("RayJob", name, labels, annotations, job_spec(**spec))


def ray_cron_job(name="demo", *, labels=None, annotations=None, job=None, **fields):
    """`job` is a `job_spec()`."""
    spec = {"schedule": "0 * * * *", "jobTemplate": job or job_spec(shutdownAfterJobFinishes=True)}
    return _resource("RayCronJob", name, labels, annotations, merged(spec, fields))


def ray_container(group_spec):
    """The Ray container in a head's or a worker group's template, to edit in place."""
    return group_spec["template"]["spec"]["containers"][0]


def _resource(kind, name, labels, annotations, spec):
    metadata = merged({"name": name}, {"labels": labels, "annotations": annotations})
    return {"apiVersion": "ray.io/v1", "kind": kind, "metadata": metadata, "spec": spec}


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))
