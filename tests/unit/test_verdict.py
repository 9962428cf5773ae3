"""When Helm and Flux are told to wait, and when to fail."""

import msgspec
import pytest

from ray_api.problems import Problem
from ray_api.raycluster import RayCluster
from ray_operator.kube.views import Pod
from ray_operator.reconcile.cluster_readiness import passed_on, why_not_ready
from ray_operator.reconcile.conditions import Conditions
from ray_operator.reconcile.plan import Blocker, Plan, Stuck, failed_read
from tests.support.manifests import ray_cluster
from tests.unit.rayjob.situations import SEEN, Result, silent
from tests.unit.test_transitions import condition, container, unscheduled

STARTING = Blocker("HeadNotReady", "head: Pod p is starting")
BAD_IMAGE = STARTING._replace(stuck=Stuck.FOR_GOOD)
NO_NODE = BAD_IMAGE._replace(stuck=Stuck.FOR_NOW)


def because(*reasons):
    return [Blocker(each, "why") for each in reasons]


def summed_up(blockers=(), not_ready=None, *, problems=(), previous=()):
    conditions = Conditions(previous, 1, 1_800_000_000)
    conditions.set_up_to_date(problems, Plan(blockers=blockers))
    if not_ready:
        conditions.set_false("Ready", not_ready)
    return [each for each in conditions.result() if each.type in ("Reconciling", "Stalled")]


def said(*given, **more):
    return " ".join(f"{each.type} {each.reason}" for each in summed_up(*given, **more))


@pytest.mark.parametrize(
    ("blockers", "not_ready", "expected"),
    [
        ([], None, ""),
        ([], STARTING, "Reconciling HeadNotReady"),
        ([], NO_NODE, "Reconciling HeadNotReady"),
        ([], BAD_IMAGE, "Stalled HeadNotReady"),
        (because("OutdatedPods", "AwaitingEdit", "AwaitingAutoscaler"), None, ""),
        (because("OutdatedPods"), BAD_IMAGE, "Stalled HeadNotReady"),
        (because("OutdatedPods", "Scaling"), None, "Reconciling Scaling"),
        (because("Scaling", "NameConflict"), None, "Stalled NameConflict"),
        (because("Recreating"), BAD_IMAGE, "Reconciling Recreating"),
        (because("RollHalted"), STARTING, "Reconciling RollHalted"),
        (because("RollHalted"), BAD_IMAGE, "Stalled HeadNotReady"),
        (because("RayUnreachable"), None, "Reconciling RayUnreachable"),
        # Another controller may be about to write the Secret.
        (because("TokenMissing"), STARTING, "Reconciling TokenMissing"),
        (because("NotPublished"), STARTING, "Stalled NotPublished"),
        (because("NotPublished", "Recreating"), None, "Reconciling Recreating"),
        (because("ServeConfigFailed"), None, "Stalled ServeConfigFailed"),
        (because("ReleaseRolledBack", "RollingBack"), None, "Stalled ReleaseRolledBack"),
        # Were it stalled, Helm or Flux would roll it back before anybody could promote it.
        (because("AwaitingPromotion"), None, "Reconciling AwaitingPromotion"),
        (because("AReasonOfALaterRelease"), None, "Stalled AReasonOfALaterRelease"),
        (failed_read("it", "timeout").blockers, None, "Reconciling StepFailed"),
        ([Blocker("Upgrading", "why").caused_by(NO_NODE)], None, "Reconciling Upgrading"),
        ([Blocker("Upgrading", "why").caused_by(BAD_IMAGE)], None, "Stalled Upgrading"),
        ([Blocker("NotApplied", "why").caused_by(NO_NODE)], None, "Stalled NotApplied"),
    ],
)
def test_only_what_needs_the_user_stalls(blockers, not_ready, expected):
    assert said(blockers, not_ready) == expected


def test_an_invalid_spec_and_a_failed_job_stall():
    assert said(because("Upgrading"), problems=[Problem("spec.x", "is wrong")]) == "Stalled NotAccepted"
    assert said(previous=[condition("Failed", "AppFailed", status="True")]) == "Stalled AppFailed"


def test_a_running_job_is_neither_unless_an_edit_is_refused():
    assert not {"Reconciling", "Stalled"} & Result("Running", silent(), status=SEEN).conditions.keys()
    assert Result("Running", silent()).conditions["Reconciling"].reason == "RayUnreachable"
    invalid = Result("Running", silent(), status=SEEN, backoffLimit=-1)
    assert invalid.conditions["Stalled"].reason == "NotAccepted"


def test_a_suspended_job_is_neither():
    result = Result("Suspended", suspend=True, shutdownAfterJobFinishes=True)
    assert result.conditions.keys() == {"Accepted", "UpToDate"}


def test_each_gives_way_to_the_other_and_then_goes():
    stalled = summed_up([], BAD_IMAGE)
    assert said([], STARTING, previous=stalled) == "Reconciling HeadNotReady"
    assert said(previous=stalled) == ""


def test_rays_words_stay_out_of_what_helm_prints():
    [stalled] = summed_up([Blocker("ServeConfigFailed", "it failed", quote="key=hunter2")])
    assert stalled.message == "it failed (the condition UpToDate has the details)"


def cluster_with(*conditions, state=""):
    status = {"state": state, "conditions": msgspec.to_builtins(conditions)}
    return msgspec.convert(ray_cluster() | {"status": status}, RayCluster)


@pytest.mark.parametrize(
    ("status", "needs_user"),
    [
        (container(waiting={"reason": "ImagePullBackOff"}), True),
        (container(waiting={"reason": "CrashLoopBackOff"}), True),
        (container(waiting={"reason": "CreateContainerConfigError"}), False),
        (container(terminated={"exitCode": 3}), False),
        (unscheduled("Unschedulable"), False),
    ],
)
def test_a_pod_that_lacks_a_node_or_a_secret_or_has_crashed_once_may_still_start(status, needs_user):
    spec = {"containers": [{"name": "ray"}]}
    pod = msgspec.convert({"metadata": {"name": "p"}, "spec": spec, "status": status}, Pod)
    blocker = why_not_ready(cluster_with(condition("Ready", "HeadNotReady")), [pod])
    assert blocker.stuck is (Stuck.FOR_GOOD if needs_user else Stuck.FOR_NOW)


@pytest.mark.parametrize("kind", ["Reconciling", "Stalled"])
def test_a_clusters_failed_write_stalls_its_owner_only_once_it_stalls_the_cluster(kind):
    failed = condition("UpToDate", "StepFailed")
    cluster = cluster_with(failed, condition(kind, "StepFailed", status="True"))
    assert said([passed_on(cluster, failed)]) == f"{kind} StepFailed"
