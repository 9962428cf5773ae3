"""Random edits and faults. Invariants hold throughout, and once both stop everything reaches its spec.

SOAK_SECONDS says how long, and SOAK_SEED which choices are made. Timing still differs from run to run.
"""

import contextlib
import itertools
import os
import random
import time

import pytest

from tests.faults import restores
from tests.faults.careless_tenant import CarelessTenant
from tests.faults.scenarios import quick_service
from tests.support.kube import ApiError
from tests.support.manifests import IMAGE, group, ray_cluster
from tests.support.node import failed
from tests.support.objects import name_of
from tests.support.waiting import PASSES, eventually

SECONDS = float(os.environ.get("SOAK_SECONDS", 30))
SEED = int(os.environ.get("SOAK_SEED", random.randrange(10**6) if "SOAK_SECONDS" in os.environ else 1))
STEPS_PER_ROUND = 25
CLUSTERS = {
    "plain": {},
    "rolling": {"annotations": {"operator.ray.io/worker-updates": "Rolling"}},
    "redis": {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}},
}
IMAGES = [IMAGE, f"{IMAGE}-py311", f"{IMAGE}-py312"]
WATCHED = ["pods", "services", "rayclusters", "rayservices", "jobs", "endpointslices"]


class RandomActions:
    """Each `edit_` method is something that users or nodes do; each `fault_` method breaks something."""

    def __init__(self, world, dice):
        self.world, self.kube, self.proxy, self.dice = world, world.kube, world.proxy, dice
        self.log = []

    def step(self):
        edit, fault = (
            self.dice.choice([name for name in dir(self) if name.startswith(prefix)])
            for prefix in ("edit_", "fault_")
        )
        cluster = self.dice.choice(list(CLUSTERS))
        self.log.append(f"{time.monotonic():.3f} {fault} {edit} {cluster}")
        with getattr(self, fault)() or contextlib.nullcontext():
            try:
                getattr(self, edit)(cluster)
            except ApiError as error:
                if error.status != 404:
                    raise
            time.sleep(self.dice.uniform(0, 1.5))
        self.restore()

    def restore(self):
        """Start the operator if it is down, and create the clusters that are missing."""
        if not self.world.operator.running:
            assert self.world.operator.wait() == -9, "the operator ended by itself"
            self.world.operator.start()
        for name in CLUSTERS.keys() - self.kube.names("RayCluster"):
            groups = [group("small", 2), group("wide", 1, numOfHosts=2)]
            self.kube.create(ray_cluster(name, groups=groups, **CLUSTERS[name]))
        return True

    def edit_scale(self, cluster):
        self.world.scale(self.dice.randrange(4), cluster, index=self.dice.randrange(2))

    def edit_suspend(self, cluster):
        self.world.suspend(self.dice.random() < 0.5, cluster)

    def edit_worker_image(self, cluster):
        self.world.set_worker_image(self.dice.choice(IMAGES), "rolling", index=self.dice.randrange(2))

    def edit_delete_cluster(self, cluster):
        # Without a precondition, the API server ignores a finalizer that is added while it deletes.
        how = self.dice.choice(["Background", "Foreground"])
        self.kube.delete_as_read("RayCluster", cluster, propagation=how)

    def edit_restore(self, cluster):
        restores.restore(self.world, *self.dice.choice([("RayCluster", cluster), ("RayService", "served")]))

    def edit_delete_service(self, cluster):
        self.kube.delete("Service", f"{cluster}-head-svc")

    def edit_delete_pod(self, cluster):
        for pod in self._a_pod_of(self.dice.choice([cluster, *self.world.clusters_of("served")[:1]])):
            self.kube.delete("Pod", name_of(pod))

    def edit_fail_pod(self, cluster):
        for pod in self._a_pod_of(cluster):
            self.world.node.set(pod, failed())

    def edit_upgrade(self, cluster):
        self.world.upgrade(self.dice.choice(IMAGES), "served")

    def edit_serve_config(self, cluster):
        config = f"applications:\n- name: app\n  import_path: app:v{self.dice.randrange(3)}\n"
        self.kube.patch("RayService", "served", {"spec": {"serveConfigV2": config}})

    def fault_none(self):
        pass

    def fault_crash(self):
        return self._some_writes(times=1).after(self.world.operator.kill)

    def fault_lost_replies(self):
        return self._some_writes(times=3).lose_reply()

    def fault_late_write(self):
        return self._some_writes(times=1).deliver_late()

    def fault_refusals(self):
        return self.proxy.when(times=3).refuse(self.dice.choice([429, 500, 503]))

    def fault_resets(self):
        return self.proxy.when(times=3).reset()

    def fault_lagging_watch(self):
        return self.proxy.when("watch", self.dice.choice(WATCHED)).hold()

    def fault_cut_watch(self):
        self.proxy.cut_watches(self.dice.choice(WATCHED), mid_line=self.dice.random() < 0.5)

    def fault_expired_watch(self):
        self.proxy.expire_watches(self.dice.choice(WATCHED))

    def _some_writes(self, times):
        return self.proxy.when("write", skip=self.dice.randrange(3), times=times)

    def _a_pod_of(self, cluster):
        pods, position = self.world.pods(cluster), self.dice.random()
        return pods[int(position * len(pods)) :][:1]


@pytest.fixture
def tenant(idle_world):
    with CarelessTenant(idle_world, random.Random(SEED)) as careless:
        yield careless


def test_random_edits_and_faults_break_no_invariant_and_then_converge(tenant, world, show_on_failure):
    def settled():
        actions.restore()
        assert all(map(world.is_settled, CLUSTERS))
        assert all(world.kube.get("Service", f"{name}-head-svc") for name in CLUSTERS)
        assert world.service_is_settled("served")
        assert restores.has_no_orphans(world)

    actions = RandomActions(world, random.Random(SEED))
    show_on_failure(f"steps of seed {SEED}", lambda: "\n".join(actions.log))
    world.history.invariants.append(restores.StorageNamespaceIsKept())
    world.kube.create(quick_service("served"))
    eventually(settled, PASSES, timeout=90)
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        for _ in itertools.takewhile(lambda _: time.monotonic() < deadline, range(STEPS_PER_ROUND)):
            actions.log.append(f"careless tenant: {tenant.step()}")
            actions.step()
        # Dead Pods are replaced after up to five minutes, once a group has lost many.
        eventually(settled, PASSES, timeout=120 if SECONDS < 300 else 420)
        world.history.check()
    assert "crashed" not in world.operator.log()
