"""Operations to inject faults into. Each has a start, one edit, and an end state that no fault may change."""

import json
import re
from collections import Counter

from tests.faults.objects import is_live, is_ready, served_cluster
from tests.support.kube import condition
from tests.support.manifests import (
    IMAGE,
    cluster_spec,
    group,
    ray_cluster,
    ray_container,
    ray_service,
    template,
)
from tests.support.objects import image_of, labels_of, name_of
from tests.support.ray_services import RayService, autoscaled_config, serve_config

NEW_IMAGE = IMAGE + "-py311"
DELETION_DELAY = 2
_KINDS = (
    *("RayService", "RayCluster", "Pod", "Service", "Ingress", "Job"),
    *("Secret", "ServiceAccount", "Role", "RoleBinding", "PodDisruptionBudget"),
)


def quick_service(name="demo", **cluster):
    """Return a RayService whose old clusters are deleted within seconds."""
    return ray_service(
        name,
        annotations={"operator.ray.io/drain-timeout": "1s"},
        cluster=cluster_spec(**cluster),
        rayClusterDeletionDelaySeconds=DELETION_DELAY,
    )


class Scenario:
    """One run of an operation. Its resource's name must not be part of any other name in the namespace."""

    def __init__(self, world, name):
        self.world, self.kube, self.name = world, world.kube, name

    def prepare(self):
        pass

    def edit(self):
        raise NotImplementedError

    def is_done(self):
        return self.world.is_settled(self.name)

    def verify(self):
        """Assert anything else that must be true at the end."""

    def concerns(self, call):
        return call.name.startswith(self.name)

    def end_state(self):
        """Every object, without what differs from run to run."""
        found = [obj for kind in _KINDS for obj in self.kube.list(kind) if name_of(obj).startswith(self.name)]
        texts = (json.dumps(_essence(obj), sort_keys=True) for obj in found)
        return sorted(re.sub(self.name + r"(-[^aeiou\W]{5}\b)?", "NAME", text) for text in texts)

    def counts(self):
        """Return how many objects of each kind the operator has created and deleted."""
        calls = [call for call in self.world.proxy.calls("write", where=self.concerns) if call.applied]
        made = Counter(("create", call.resource) for call in calls if call.verb == "create")
        deleted = {(call.resource, call.name) for call in calls if call.verb == "delete"}
        return made + Counter(("delete", resource) for resource, _ in deleted)

    def _workers(self, now, group_name):
        wanted = {"ray.io/cluster": self.name, "ray.io/group": group_name}.items()
        return [pod for pod in now.objects["Pod"].values() if wanted <= labels_of(pod).items()]


def _essence(obj):
    metadata, spec = obj["metadata"], obj.get("spec", {})
    essence = {
        "kind": obj["kind"],
        "owners": [(each["kind"], each["name"]) for each in metadata.get("ownerReferences", ())],
        "finalizers": metadata.get("finalizers"),
        "live": is_live(obj),
    }
    if obj["kind"] == "Pod":
        labels = {key: value for key, value in labels_of(obj).items() if "replica" not in key}
        return essence | {"labels": labels, "image": image_of(obj)}
    status = obj.get("status", {})
    return essence | {
        "name": re.sub(r"(?<=-budget-)\w+", "", metadata["name"]),
        "selector": spec.get("selector"),
        "minAvailable": spec.get("minAvailable"),
        "state": status.get("state"),
        "conditions": {each["type"]: each["status"] for each in status.get("conditions", ())},
    }


class Create(Scenario):
    def edit(self):
        groups = [group("small", 2), group("other", 1)]
        extras = {"enableInTreeAutoscaling": True, "authOptions": {"mode": "token"}}
        self.kube.create(ray_cluster(self.name, groups=groups, **extras))


class Scale(Scenario):
    """One group grows while another shrinks."""

    def prepare(self):
        def neither_group_overshoots(now):
            assert all(len(self._workers(now, name)) <= 3 for name in ("up", "down"))

        self.world.run_cluster(self.name, groups=[group("up", 1), group("down", 3)])
        self.world.history.invariants.append(neither_group_overshoots)

    def edit(self):
        groups = [group("up", 3), group("down", 1)]
        self.kube.patch("RayCluster", self.name, {"spec": {"workerGroupSpecs": groups}})


class Roll(Scenario):
    def prepare(self):
        def one_worker_at_most_is_down(now):
            assert sum(map(is_ready, self._workers(now, "small"))) >= 1

        rolling = {"operator.ray.io/worker-updates": "Rolling"}
        self.world.run_cluster(self.name, annotations=rolling, groups=[group("small", 2), group("other", 1)])
        self.world.history.check()
        self.world.history.invariants.append(one_worker_at_most_is_down)

    def edit(self):
        self.world.set_worker_image(NEW_IMAGE, self.name)


class RollDrainingWorkers(Scenario):
    """The old workers drain until their replacements are ready, and the group gets a disruption budget."""

    def prepare(self):
        def one_draining_worker_at_most_for_each_replica(now):
            workers = self._workers(now, "small")
            assert sum(map(is_live, workers)) <= 2 and len(workers) <= 4

        rolling = {"operator.ray.io/worker-updates": "Rolling"}
        draining = template(pod={"terminationGracePeriodSeconds": 3600})
        self.world.run_cluster(self.name, annotations=rolling, groups=[group("small", 2, template=draining)])
        self.old = self.kube.names("Pod", {"ray.io/cluster": self.name, "ray.io/group": "small"})
        for pod in self.old:
            self.world.node.bind(pod)
        self.world.history.check()
        self.world.history.invariants.append(one_draining_worker_at_most_for_each_replica)

    def edit(self):
        def change(cluster):
            cluster["metadata"]["annotations"]["operator.ray.io/disruption-budget"] = "1"
            ray_container(cluster["spec"]["workerGroupSpecs"][0])["image"] = NEW_IMAGE

        self.kube.edit("RayCluster", self.name, change)

    def is_done(self):
        """Also plays the kubelet, which ends the drains. That fails if a restart forgot the roll."""
        up_to_date = condition(self.kube.get("RayCluster", self.name), "UpToDate")
        if all(pod in up_to_date["message"] for pod in self.old):
            while self.old:
                self.kube.delete("Pod", self.old.pop(), grace=0)
        return not self.old and super().is_done()

    def verify(self):
        state = self.kube.get("RayCluster", self.name)["metadata"]["annotations"]["operator.ray.io/state"]
        assert "rolling" not in json.loads(state)


class Suspend(Scenario):
    def prepare(self):
        self.world.run_cluster(self.name, groups=[group("small", 2)])

    def edit(self):
        self.world.suspend(True, self.name)


class Resume(Suspend):
    def prepare(self):
        super().prepare()
        self.earlier = set(self.world.live(self.name))
        self.world.suspend(True, self.name)
        self.world.settle(self.name)

    def edit(self):
        self.world.suspend(False, self.name)

    def verify(self):
        assert not self.earlier & set(self.world.live(self.name))


class DeleteWithRedis(Scenario):
    def prepare(self):
        self.world.run_cluster(self.name, gcsFaultToleranceOptions={"redisAddress": "redis:6379"})

    def edit(self):
        self.kube.delete("RayCluster", self.name)

    def is_done(self):
        return not self.kube.find("RayCluster", self.name) and self.end_state() == []

    def verify(self):
        assert self.counts()["create", "jobs"] == 1


class DeleteWithRepeatedJob(DeleteWithRedis):
    """A deletion under a fault that can create the clean-up Job again after it was garbage-collected."""

    def verify(self):
        assert len({name for name in self.world.applied("create", "jobs") if name.startswith(self.name)}) == 1


class Upgrade(Scenario):
    def prepare(self):
        self.kube.create(quick_service(self.name))
        self.world.settle_service(self.name)
        [self.old] = self.world.clusters_of(self.name)

    def edit(self):
        self.world.upgrade(NEW_IMAGE, self.name)

    def is_done(self):
        return self.world.service_is_settled(self.name)

    def verify(self):
        calls = self.world.proxy.calls
        patches = [call for call in calls("patch", "services", f"{self.name}-serve-svc") if call.applied]
        switch = next(call for call in patches if served_cluster(json.loads(call.reply)) != self.old)
        deletion = calls("delete", "rayclusters", self.old)[0]
        assert deletion.received - switch.received >= DELETION_DELAY


class Promote(Upgrade):
    """An upgrade that is promoted as soon as it asks for that."""

    def prepare(self):
        super().prepare()
        self.service = RayService(self.kube, self.name)
        self.service.annotate({"operator.ray.io/promotion": "Manual"})
        self.promoted = False

    def is_done(self):
        if not self.promoted:
            assert self.service.target() == self.old
            assert self.service.state("UpToDate") == ("False", "AwaitingPromotion")
            self.service.annotate({"operator.ray.io/promote": self.service.pending()})
            self.promoted = True
        return super().is_done()


class Revert(Scenario):
    """A revert while the old cluster is closing its connections. No cluster is deleted."""

    reason = "InEffect"

    def prepare(self):
        self.serve()
        self.service.set_build("2")
        self.service.wait(lambda: self.ray.jobs)

    def serve(self):
        self.world.ray.defaults = {"requests_per_scrape": 50}
        self.kube.create(
            ray_service(self.name, serveConfigV2=serve_config(), rayClusterDeletionDelaySeconds=3600)
        )
        self.service = RayService(self.kube, self.name)
        self.old = self.service.wait_until_settled()
        self.ray = self.world.ray.cluster(self.old)

    def edit(self):
        self.service.set_build(None)

    def is_done(self):
        assert (self.service.target(), self.service.active(), self.service.pending()) == (
            self.old,
            self.old,
            None,
        )
        assert self.service.state("UpToDate")[1] == self.reason
        assert "being restored" not in self.service.condition("UpToDate")["message"]
        assert "broken" not in json.dumps(self.ray.serve.running())
        return not self.ray.jobs or "ray-operator-keep-connections-1" in self.ray.jobs


class RollBackCluster(Revert):
    reason, prepare = "ReleaseRolledBack", Revert.serve

    def edit(self):
        self.service.set_build("broken")


class RollBackConfig(RollBackCluster):
    def edit(self):
        self.service.patch(serveConfigV2=serve_config("broken"))


class WarmUpgrade(Upgrade):
    """An upgrade of a deployment that Serve has scaled up from 1 replica to 4."""

    def prepare(self):
        service = quick_service(self.name)
        service["spec"]["serveConfigV2"] = autoscaled_config()
        self.kube.create(service)
        self.world.settle_service(self.name)
        [self.old] = self.world.clusters_of(self.name)
        self.world.ray.cluster(self.old).autoscale(4)

    def verify(self):
        super().verify()
        [new] = self.world.clusters_of(self.name)
        ray = self.world.ray.cluster(new)
        # Only a pending cluster is warmed, and these are the first four IDs, so none was restarted.
        assert ray.serve.replicas() == ["r0", "r1", "r2", "r3"]
        assert ray.puts[-1] == self.world.ray.cluster(self.old).puts[-1]
