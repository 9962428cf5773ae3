"""A RayJob and its children as KubeRay stores them, and what KubeRay needs in order to take one back."""

from tests.support.manifests import IMAGE, cluster_spec, ray_cluster, ray_job
from tests.support.ray_jobs import RayJob

LONG_AGO = "2020-01-01T00:00:00Z"
FINALIZER = "ray.io/rayjob-finalizer"
SUBMITTER = "ray-job-submitter"
CREATED_BY = {"app.kubernetes.io/created-by": "kuberay-operator"}

_NAMED = {"rayClusterName", "startTime"}
# The fields of status that KubeRay reads in each of its states. It does nothing in any other state.
NEEDED = {
    "": set(),
    "Initializing": _NAMED,
    "Waiting": {*_NAMED, "dashboardURL"},
    "Running": {*_NAMED, "dashboardURL", "jobId"},
    "Suspending": _NAMED,
    "Suspended": set(),
    "Retrying": {*_NAMED, "reason"},
    "Complete": {*_NAMED, "endTime"},
    "Failed": {*_NAMED, "endTime", "reason"},
    "ValidationFailed": set(),
}


def check_kuberay_can_continue(job):
    """Returns the RayJob's state."""
    status = job.get("status", {})
    state, present = status.get("jobDeploymentStatus", ""), {key for key, value in status.items() if value}
    assert NEEDED[state] <= present, job
    if state in ("", "Suspended"):
        # KubeRay would use these again for the next attempt.
        assert not present & {"rayClusterName", "jobId", "jobStatus", "dashboardURL"}, job
    if state in ("Initializing", "Waiting", "Running") and "deletionTimestamp" not in job["metadata"]:
        # The finalizer goes in the write that saves the result, just before status has that.
        has_result = "endTime" in job["metadata"].get("annotations", {}).get("operator.ray.io/state", "")
        assert has_result or job["metadata"]["finalizers"] == [FINALIZER], job
    return state


class LeftJob(RayJob):
    """A RayJob in that state. `status` adds to what KubeRay has there, and the methods add children."""

    def __init__(self, kube, ray, name, state, *, status=(), mode="HTTPMode", **spec):
        spec = {"submissionMode": mode, "shutdownAfterJobFinishes": True, **spec}
        manifest = ray_job(name, cluster=cluster_spec(groups=[]), **spec)
        manifest["metadata"]["finalizers"] = [FINALIZER]
        super().__init__(kube, manifest)
        self.mode, self.job_id, self.ray = mode, f"{name}-id", ray.cluster(f"{name}-abcde")
        usual = {
            "rayClusterName": self.ray.name,
            "dashboardURL": f"{self.ray.name}-head-svc:8265",
            "endTime": LONG_AGO,
            "reason": "AppFailed",
        }
        self.left = {key: usual[key] for key in NEEDED[state] & usual.keys()} | {"startTime": LONG_AGO}
        if "rayClusterName" in self.left and mode != "InteractiveMode":
            self.left["jobId"] = self.job_id
        self.left |= status
        stored = kube.set_status("RayJob", name, {"jobDeploymentStatus": state or None, **self.left})
        self._origin = {"ray.io/originated-from-crd": "RayJob", "ray.io/originated-from-cr-name": name}
        self._owners = _owned_by(stored)

    def with_cluster(self):
        cluster = ray_cluster(self.ray.name, groups=[])
        pod = cluster["spec"]["headGroupSpec"]["template"]["spec"]
        if self.mode == "SidecarMode":
            pod |= {"restartPolicy": "Never", "containers": [*pod["containers"], self._submitter()]}
        cluster["metadata"] = self._metadata(self.ray.name, {"ray.io/job-submission-mode": self.mode})
        labels = {"ray.io/cluster": self.ray.name, "ray.io/node-type": "head", "ray.io/group": "headgroup"}
        owners = _owned_by(self.kube.create(cluster))
        metadata = {"name": f"{self.ray.name}-head-fghij", "labels": labels, "ownerReferences": owners}
        self.head = self.kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod})
        return self

    def with_submitter(self):
        template = {
            "metadata": {"labels": self._origin | CREATED_BY},
            "spec": {"restartPolicy": "Never", "containers": [self._submitter()]},
        }
        metadata, spec = self._metadata(self.name, CREATED_BY), {"template": template}
        self.kube.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})
        return self

    def with_service(self):
        selector = {"ray.io/cluster": self.ray.name, "ray.io/node-type": "head"}
        spec = {"clusterIP": "None", "selector": selector, "ports": [{"name": "dashboard", "port": 8265}]}
        metadata = self._metadata(f"{self.name}-head-svc", {})
        self.kube.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
        return self

    def with_job(self, entrypoint="sleep 9"):
        self.ray.submit_job({"submission_id": self.job_id, "entrypoint": entrypoint})
        return self

    def _metadata(self, name, labels):
        return {"name": name, "labels": self._origin | labels, "ownerReferences": self._owners}

    def _submitter(self):
        env = {"RAY_DASHBOARD_ADDRESS": f"{self.ray.name}-head-svc", "RAY_JOB_SUBMISSION_ID": self.job_id}
        return {"name": SUBMITTER, "image": IMAGE, "env": [{"name": key, "value": env[key]} for key in env]}


def _owned_by(owner):
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    return [{"apiVersion": "ray.io/v1", "kind": owner["kind"], "controller": True, **identity}]
