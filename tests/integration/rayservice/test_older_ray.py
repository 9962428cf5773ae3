"""RayServices on versions of Ray before 2.60. Each spec says 2.60, so only Ray's answers tell the version."""

import pytest
import yaml

from tests.support.manifests import cluster_spec, group, head
from tests.support.ray_services import serve_config


def serving(world, version, **fields):
    world.ray.defaults = {"version": version}
    service = world.serving(**fields)
    return service, world.ray.cluster(service.active())


def config(*, other="echo:app", **options):
    """Return a config with two applications. `options` are for the first one's deployment."""
    data = yaml.safe_load(serve_config())
    data["applications"][0]["deployments"][0] |= options
    data["applications"].append({"name": "other", "route_prefix": "/other", "import_path": other})
    return yaml.safe_dump(data)


def limit_in_force(ray):
    return ray.serve.applications["echo"].options["Echo"].get("max_ongoing_requests")


@pytest.mark.long
def test_a_cluster_with_autoscaling_has_the_keys_that_rays_autoscaler_reads(world):
    def spec(service):
        return world.kube.get("RayCluster", service.active())["spec"]

    groups = [group(rayStartParams={}, maxReplicas=2)]
    cluster = cluster_spec(head=head(rayStartParams={}), groups=groups, enableInTreeAutoscaling=True)
    service = world.serving(cluster=cluster)
    assert spec(service)["headGroupSpec"]["rayStartParams"] == {}
    assert spec(service)["workerGroupSpecs"][0]["rayStartParams"] == {}

    # An edit in place rewrites the whole list of groups.
    service.edit_cluster(
        lambda config: config.update(workerGroupSpecs=[group(maxReplicas=3), group("added")])
    )
    service.wait(lambda: [each["rayStartParams"] for each in spec(service)["workerGroupSpecs"]], [{}, {}])

    head_only = world.serving(cluster=cluster_spec(groups=[], enableInTreeAutoscaling=True))
    assert spec(head_only)["workerGroupSpecs"] == []


def test_an_option_goes_with_a_rollback_and_with_the_edit_that_removes_it(world):
    service, ray = serving(world, (2, 58), serveConfigV2=config())
    service.annotate({"operator.ray.io/serve-updates": "InPlace"})

    service.patch(serveConfigV2=config(max_ongoing_requests=7, other="missing:app"))
    service.wait_for("UpToDate", "False", "No module named 'missing'", "the last config that ran is kept")
    service.wait(lambda: {app.status for app in ray.serve.applications.values()}, {"RUNNING"})
    assert limit_in_force(ray) is None

    puts = len(ray.puts)
    service.patch(serveConfigV2=config(max_ongoing_requests=8))
    service.wait_until_settled()
    assert (limit_in_force(ray), len(ray.puts)) == (8, puts + 1)

    service.patch(serveConfigV2=config())
    service.wait_until_settled()
    assert limit_in_force(ray) is None


@pytest.mark.parametrize("version", [(2, 37), (2, 46)])
def test_an_application_of_serve_run_has_no_say_in_an_edit(world, version):
    service, ray = serving(world, version)
    ray.serve.run_by_hand["by-hand"] = "DEPLOY_FAILED"

    service.patch(serveConfigV2=serve_config("new"))
    service.wait_until_settled()
    assert world.words(ray.name) == ["new"]
    assert list(service.status()["activeServiceStatus"]["applicationStatuses"]) == ["echo"]
