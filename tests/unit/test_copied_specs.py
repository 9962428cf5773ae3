"""What is copied from a user's spec into another object is what they wrote, empty values included."""

import msgspec
import msgspec.inspect as types
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ray_api import unknown_fields
from ray_api.raycluster import RayClusterSpec
from ray_api.rayjob import RayJobSpec
from ray_operator.controllers.raycronjob.jobs import new_job
from ray_operator.controllers.rayjob import children
from ray_operator.controllers.rayservice import spec as service_spec
from ray_operator.controllers.rayservice.clusters import edits, hashes, records
from ray_operator.kube import kinds
from ray_operator.reconcile.takeover import spec_digest, without_autoscaler_fields
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.fingerprint import fingerprints
from ray_operator.settings import Settings
from ray_operator.state.digests import digest
from tests.support.manifests import cluster_spec, group, head, ray_cron_job, ray_service, template
from tests.unit.rayjob.situations import decode, situation

# With autoscaling, the keys that Ray needs are added.
GIVEN = {"template": st.just(template(env=[], args=[])), "enableInTreeAutoscaling": st.just(False)}
VALUES = {
    types.StrType: ["", "a"],
    types.BoolType: [False, True],
    types.IntType: [0, 7],
    types.FloatType: [0, 0.5],
    types.DictType: [{}],
    types.AnyType: [{}],
}


def written(info):
    """Return a strategy for what a user may write for a type: any of its fields, often empty."""
    match info:
        case types.Metadata():
            return written(info.type)
        case types.UnionType():
            return written(info.types[0])
        case types.VarTupleType():
            return st.lists(written(info.item_type), max_size=1)
        case types.StructType():
            parts = {True: {}, False: {}}
            for each in info.fields:
                if each.name != "unknown":
                    name = each.encode_name
                    parts[each.required][name] = GIVEN[name] if name in GIVEN else written(each.type)
            return st.fixed_dictionaries(parts[True], optional=parts[False])
    return st.sampled_from(VALUES[type(info)])


def copies(cluster, job):
    """Yield each copy of the two specs that the operator writes, with what it was made from."""
    own = decode(kinds.RAY_CLUSTER, {"metadata": {}, "spec": cluster})
    yield edits.as_json(own)["spec"], cluster

    desired = service_spec.validate(decode(kinds.RAY_SERVICE, ray_service()), Settings()).desired
    service = decode(kinds.RAY_SERVICE, ray_service() | {"spec": {"rayClusterConfig": cluster}})
    yield records.manifest(service, desired, "name")["spec"], cluster

    observed = situation("Initializing", cluster=cluster)
    yield children.create_cluster(observed, Settings()).steps[-1].actions[0].manifest["spec"], cluster

    for shape in (job, {"spec": job}):
        cron_job = ray_cron_job()
        cron_job["spec"]["jobTemplate"] = shape
        yield new_job(decode(kinds.RAY_CRON_JOB, cron_job), 0).manifest["spec"], job


def stored_digests(cluster):
    spec = cluster.spec
    return (
        fingerprints(PodContext.of(cluster, Settings())),
        hashes.upgrade_hashes(spec),
        hashes.in_place_hashes(hashes.in_place_fields(spec, {}, {})),
        spec_digest(without_autoscaler_fields(spec), {}),
        digest(unknown_fields.as_json(spec)),
        unknown_fields.warnings(spec),
    )


EMPTY = cluster_spec(
    head=head(rayStartParams={}),
    groups=[group(replicas=0, rayStartParams={}, scaleStrategy={"workersToDelete": []})],
    historyServerOptions={"collectorOptions": {"env": []}},
)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@example(EMPTY, {"rayClusterSpec": EMPTY, "suspend": False, "jobId": "", "metadata": {}})
@given(written(types.type_info(RayClusterSpec)), written(types.type_info(RayJobSpec)))
def test_every_kind_copies_what_was_written_and_no_digest_depends_on_empty_values(cluster, job):
    for copy, original in copies(cluster, job):
        assert copy == original
    manifest = {"metadata": {}, "spec": cluster}
    without_empty_values = msgspec.convert(manifest, kinds.RAY_CLUSTER.type)
    assert stored_digests(decode(kinds.RAY_CLUSTER, manifest)) == stored_digests(without_empty_values)
