"""What becomes of the claim that the operator created for the `rocksdb` backend."""

from dataclasses import replace

import msgspec
import pytest

from ray_operator.controllers.raycluster.decide import decide
from ray_operator.controllers.raycluster.model import FeatureObjects
from ray_operator.reconcile.plan import Delete, Patch
from ray_operator.resources.claims import CLAIM
from tests.support.manifests import merged
from tests.support.objects import name_of
from tests.unit.api.test_gated_fields import rocksdb
from tests.unit.raycluster.building import actions, built_head, cluster_of, created, observed_for
from tests.unit.raycluster.test_gated_pods import GATES_ON

READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


def decision(fields, pods=(), claims=()):
    objects = {(CLAIM, name_of(each)): CLAIM.decode(msgspec.json.encode(each)) for each in claims}
    found = FeatureObjects(wanted="gcsFaultToleranceOptions" in fields, objects=objects)
    observed = observed_for(cluster_of(**fields), pods, settings=GATES_ON)
    return decide(replace(observed, features={"gcsClaim": found}), GATES_ON)


@pytest.mark.parametrize("edit", [rocksdb(storage={"claimName": "misspelt"}), {}], ids=["claimName", "off"])
def test_the_claim_outlives_every_edit_and_still_goes_with_the_cluster(edit):
    claims = created(decision(rocksdb()), CLAIM.name)
    decided = decision(edit, [merged(built_head(**edit), READY)], claims)
    assert decided.state.features == ("gcsClaim",)
    assert not actions(decided, Delete | Patch, CLAIM.name)
    assert "stays until you delete it or the cluster" in decided.plan.remarks[0].message
