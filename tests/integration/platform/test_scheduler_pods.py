"""YuniKorn and KAI need no object of their own, so only the API server's verdict on their Pods is left."""

import pytest

from tests.unit.schedulers.planning import initializing, submitter

LABELS = {
    "yunikorn.apache.org/app-id": "app",
    "yunikorn.apache.org/queue": "root.a",
    "kai.scheduler/queue": "a",
}


@pytest.mark.long
@pytest.mark.parametrize(
    ("scheduler", "label"), [("yunikorn", "queue"), ("kai-scheduler", "kai.scheduler/queue")]
)
def test_the_api_server_takes_a_jobs_pods_as_they_are(kube, scheduler, label):
    space = initializing(scheduler, LABELS)
    head, worker = space.all("Pod")
    assert label in head["metadata"]["labels"] and worker["spec"]["schedulerName"] == scheduler
    for pod in (head, worker, submitter(space)):
        marks = {key: pod["metadata"].get(key, {}) for key in ("labels", "annotations")}
        body = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "trial", **marks},
            "spec": pod["spec"],
        }
        path = f"{kube.path('Pod')}?dryRun=All&fieldValidation=Strict"
        stored = kube.request("POST", path, json=body).json()
        assert {key: stored["metadata"].get(key, {}) for key in marks} == marks
        assert stored["spec"]["schedulerName"] == pod["spec"].get("schedulerName", "default-scheduler")
