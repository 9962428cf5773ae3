"""Both shapes of a RayCronJob's `jobTemplate`, as `plan -f` judges them."""

import pytest

from ray_operator.plan.documents import Document
from ray_operator.plan.manifests import judge
from tests.support.manifests import cluster_spec, group, job_spec, ray_cron_job, template

JOB = job_spec(shutdownAfterJobFinishes=True)
BUDGET = "operator.ray.io/disruption-budget"


def verdict(job_template):
    return judge(Document(place="document 1", content=ray_cron_job(job=job_template)))


@pytest.mark.parametrize(
    "job_template",
    [
        JOB | {"metadata": {"labels": "text", "team": "ml"}},
        {"spec": JOB},
        {
            "metadata": {"labels": {"a": "b"}, "annotations": {BUDGET: "1"}},
            "spec": JOB | {"metadata": {"a": "b"}},
        },
        {"spec": JOB, "submissionMode": "K8sJobMode", "backoffLimit": 0},
    ],
)
def test_either_shape_is_valid(job_template):
    found = verdict(job_template)
    assert (found.errors, found.warnings) == ([], [])


@pytest.mark.parametrize(
    ("job_template", "field"),
    [
        ({"metadata": {}}, ""),
        ({"spec": JOB, "entrypoint": "old"}, ".entrypoint"),
        (JOB | {"metadata": {"labels": {"a": "b"}}}, ".metadata[...]"),
        ({"spec": JOB, "metadata": {"labels": "text"}}, ".metadata.labels"),
        ({"spec": JOB, "metadata": {"labels": {"a": "not a value"}}}, ".metadata.labels[a]"),
        ({"spec": JOB, "metadata": {"annotations": {BUDGET: "some"}}}, f".metadata.annotations[{BUDGET}]"),
        ({"spec": JOB | {"backoffLimit": -1}}, ".spec.backoffLimit"),
        (
            {
                "spec": job_spec(
                    cluster=cluster_spec(groups=[group(template=template(lifecycle={"prStop": {}}))])
                )
            },
            ".spec.rayClusterSpec.workerGroupSpecs[0].template.spec.containers[0].lifecycle.prStop",
        ),
    ],
)
def test_an_error_names_the_field_where_the_user_wrote_it(job_template, field):
    assert [each.field for each in verdict(job_template).errors] == [f"spec.jobTemplate{field}"]


def test_warnings_name_what_runs_do_not_get_and_the_nested_field():
    found = verdict({"metadata": {"name": "mine"}, "spec": job_spec()}).warnings
    assert [each.field for each in found] == [
        "spec.jobTemplate.spec.shutdownAfterJobFinishes",
        "spec.jobTemplate.metadata",
    ]
