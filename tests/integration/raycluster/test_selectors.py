"""Every Service selects exactly the Pods meant, whatever labels users choose."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.manifests import group, head, ray_cluster, template
from tests.support.objects import labels_of, name_of
from tests.support.waiting import PASSES, eventually
from tests.unit.raycluster.building import cluster_of, created, decision_for

KEYS = [
    *(f"ray.io/{key}" for key in ("cluster", "node-type", "group", "identifier", "is-ray-node", "serve")),
    *("ray.io/headless-worker-svc", "app.kubernetes.io/name", "app.kubernetes.io/created-by", "team"),
]
VALUES = ["head", "worker", "headgroup", "true", "false", "kuberay", "a", "b", "a-head", "b-head", ""]
LABELS = st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), max_size=6)
SERVE_SERVICE = {"ray.io/enable-serve-service": "true"}
EXAMPLES = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))


@st.composite
def specs(draw):
    service = {"metadata": {"labels": draw(LABELS)}, "spec": {"selector": draw(LABELS)}}
    return {
        "annotations": SERVE_SERVICE,
        "head": head(template=template(labels=draw(LABELS)), labels=draw(LABELS), headService=service),
        "groups": [group(numOfHosts=2, template=template(labels=draw(LABELS)), labels=draw(LABELS))],
        "headServiceCustomLabels": draw(LABELS),
    }


def meant(name, pods):
    """Return the Pods that each Service should select. It goes by Pod name, which users cannot override."""
    heads = {pod for pod in pods if pod.startswith(f"{name}-head-")}
    workers = {pod for pod in pods if pod.startswith(f"{name}-small-worker-")}
    assert (len(heads), len(workers)) == (1, 2)
    return {f"{name}-head-svc": heads, f"{name}-headless": workers, f"{name}-serve-svc": heads | workers}


@settings(EXAMPLES, max_examples=60)
@given(before=specs(), after=specs(), neighbour=specs())
def test_services_built_after_any_label_edit_select_the_pods_built_before_it(before, after, neighbour):
    pods = [
        pod
        for each in (cluster_of("a", **before), cluster_of("b", **neighbour))
        for pod in created(decision_for(each), "Pod")
    ]
    selected = {
        name_of(service): {
            name_of(pod) for pod in pods if service["spec"]["selector"].items() <= labels_of(pod).items()
        }
        for service in created(decision_for(cluster_of("a", **after)), "Service")
    }
    assert selected == meant("a", [name_of(pod) for pod in pods])


@pytest.mark.long
def test_the_api_server_finds_the_pods_meant_through_any_label_edit(own_site):
    own_site.operator.start()
    clusters = [
        own_site.cluster(name).start(annotations=SERVE_SERVICE, groups=[group(numOfHosts=2)]) for name in "ab"
    ]

    def all_are_selected():
        pods = own_site.kube.names("Pod")
        for cluster in clusters:
            expected = meant(cluster.name, pods)
            assert {service: cluster.selected_by(service) for service in expected} == expected

    @settings(EXAMPLES, max_examples=5)
    @given(fields=specs(), cluster=st.sampled_from(clusters), replace_pods=st.booleans())
    def check(fields, cluster, replace_pods):
        cluster.edit(lambda spec: spec.update(ray_cluster(**fields)["spec"])).ready()
        for pod in cluster.names() if replace_pods else ():
            cluster.kube.delete("Pod", pod, missing_ok=True)
        eventually(all_are_selected, PASSES)

    check()
