"""Decides what to do about one RayService. Pure: `plan` shows the result, and the reconciler acts on it.

A pass takes one stride, and stores it before the next rests on it. An upgrade goes: name the pending cluster
in status, create it, send it the config, mark it as served, point the serve Service at it, move it to active
in status, mark the old cluster as retired, delete that. So a restart at any point only repeats a stride.
"""

from msgspec.structs import replace

from controller_runtime.events import Event
from ray_api import conditions as types
from ray_api.annotations import SERVICE_FINALIZER
from ray_operator import stored
from ray_operator.adoption import after_edit, is_held, noting_children
from ray_operator.children import Parent
from ray_operator.conditions import find, unsupported, written_by_another
from ray_operator.kinds import RAY_SERVICE
from ray_operator.service import (
    config,
    deadlines,
    in_place,
    members,
    retirement,
    roles,
    routing,
    teardown,
    traffic,
)
from ray_operator.service.observed import Member, Observed
from ray_operator.service.review import Goal
from ray_operator.service.roles import Roles
from ray_operator.service.situation import Decision, Phase, ServicePlan, Situation
from ray_operator.settings import Settings
from ray_operator.steps import Note, Step
from ray_operator.stored import Abandoned, Adoption, ServiceState

# Ray tells nobody of a change, so it is polled.
_POLL_SECONDS_STEADY, _POLL_SECONDS_CHANGING = 5.0, 2.0
# Of a pending cluster's problems, those that waiting will not mend keep their reason.
_FAULTS = ("ServeConfigFailed", "NoServePort", "SharedStorage")


def decide(seen: Observed, settings: Settings) -> Decision:
    plan, metadata = ServicePlan(), seen.service.metadata
    state = _current_state(seen)
    if metadata.deletion_timestamp:
        waits = SERVICE_FINALIZER in metadata.finalizers and teardown.finalize(plan, seen)
        return Decision(plan=plan, state=state, finalizers={SERVICE_FINALIZER: waits})
    supported = not unsupported(seen.review.problems)
    finalizers = {SERVICE_FINALIZER: True} if supported else {}
    if supported and (phase := teardown.suspend(plan, seen)):
        return Decision(plan=plan, state=ServiceState(v=1), finalizers=finalizers, phase=phase)
    now = _situation(seen, settings, state)
    for name, member in now.members.items():
        if record := member.stored_record() or (members.enrol(now, member) if supported else None):
            plan.records[name] = record
    phase = "running" if supported else "unsupported"
    if supported and deadlines.initializing_expired(plan, seen):
        phase = "timed out"
    run = _Run(plan, now, state, phase)
    return Decision(
        plan=plan,
        before_status=run.decide(),
        state=run.state,
        finalizers=finalizers,
        phase=phase,
        active=run.roles.active,
        pending=run.roles.pending,
    )


def _current_state(seen: Observed) -> ServiceState:
    service, edit = seen.service, seen.review.edit
    state = stored.read(service.metadata.annotations, stored.STATE, ServiceState) or ServiceState(v=1)
    adoption, left_at = state.adoption, service.status.last_update_time
    if written_by_another(service.status.conditions, service.status.observed_generation) and not (
        adoption and adoption.of == left_at
    ):
        adoption = Adoption(of=left_at, edit=edit)
    abandoned = state.abandoned if state.abandoned and state.abandoned.edit == edit else None
    return replace(state, adoption=adoption and after_edit(adoption, edit), abandoned=abandoned)


def _situation(seen: Observed, settings: Settings, state: ServiceState) -> Situation:
    applied = state.adoption.applied if state.adoption else {}
    return Situation(
        seen=seen,
        settings=settings,
        parent=Parent(kind=RAY_SERVICE, obj=seen.service, held=is_held(state.adoption), applied=applied),
        members={name: member for name, member in seen.members.items() if not member.deleted},
    )


class _Run:
    """One pass over a service that is neither suspended nor deleted."""

    def __init__(self, plan: ServicePlan, now: Situation, state: ServiceState, phase: Phase) -> None:
        self.state = state
        self.roles = Roles("", "") if phase == "timed out" else roles.as_found(now, plan.records)
        self._plan, self._now, self._phase = plan, now, phase
        self._goal = now.goal if phase == "running" else None
        self._update: tuple[str, Step] | None = None

    def decide(self) -> list[str]:
        """Returns the goals that must succeed before status is written."""
        plan = self._plan
        if self._goal:
            self.roles = roles.for_goal(self._now, self._goal, self.roles, plan.records, self.state.abandoned)
        if self.roles.obstacle:
            plan.notes.append(self.roles.obstacle)
        active, pending = self._member(self.roles.active), self._member(self.roles.pending)
        if active:
            plan.records[active.name] = replace(plan.records[active.name], served=True, retired_at=0)
            problem = self._tend(active)
            if problem := problem or (self._dead_port(active) if active.name == self.roles.target else None):
                plan.notes.append(Note(problem.reason, f"RayCluster {active.name}: {problem.message}"))
        successor = self._prepare(pending, active) if self.roles.pending else None
        if self._phase == "running" and (front := successor or active):
            self._route(front, active)
        self._retire_others()
        if active or self.roles.pending:
            plan.wake(_POLL_SECONDS_CHANGING if self._is_changing(active) else _POLL_SECONDS_STEADY)
        return self._store_records()

    def _member(self, name: str) -> Member | None:
        return self._now.members[name] if name in self._plan.records else None

    def _is_changing(self, active: Member | None) -> bool:
        report = active.contact.report if active else None
        if active is None or report is None or self.roles.pending:
            return True
        label_open = (
            not active.contact.head_proxy and not self._now.service.spec.exclude_head_pod_from_serve_svc
        )
        return label_open or not report.settled

    def _tend(self, member: Member) -> Note | None:
        """Returns what keeps the spec's config from running on it, if that is meant for it."""
        goal = self._goal if member.name == self.roles.target else None
        traffic.label_head(self._plan, self._now, member)
        problem = config.tend(self._plan, self._now, member, goal)
        if goal is None:
            return None
        active, lagging = member.name == self.roles.active, ServicePlan(records=self._plan.records)
        if step := in_place.update(lagging, self._now, goal, member, active=active):
            self._update = (member.name, step)
        self._plan.remarks += lagging.remarks
        # What blocks a pending cluster says more than what lags behind on it.
        if active or not problem:
            self._plan.notes += lagging.notes
        return _with_cluster_blocker(member, problem) if problem else None

    def _prepare(self, pending: Member | None, active: Member | None) -> Member | None:
        """Brings the pending cluster on. Returns it once the serve Service is to select it."""
        plan, name = self._plan, self.roles.pending
        problem = self._tend(pending) if pending else None
        if self._goal is None:
            return None
        problem = (problem or self._unfit(pending, active)) if pending else self._create(self._goal, name)
        cause = f"RayCluster {name}: {problem.message}" if problem else f"RayCluster {name} is taking over"
        waiting = "Upgrading" if active else types.INITIALIZING
        reason = problem.reason if problem and problem.reason in _FAULTS else waiting
        # The first note gives the condition its reason. Only an obstacle to any upgrade comes before this.
        plan.notes.insert(1 if self.roles.obstacle else 0, Note(reason, cause))
        if active and deadlines.upgrade_expired(plan, self._now.seen, name):
            self.state = replace(
                self.state, abandoned=Abandoned(edit=self._now.seen.review.edit, cause=cause)
            )
            note = f"Gave up the upgrade to RayCluster {name}; the UpToDate condition says why"
            plan.events.append(Event("UpgradeTimedOut", "Reconcile", note, warning=True))
            return None
        if problem:
            return None
        was_marked = plan.records[name].served
        plan.records[name] = replace(plan.records[name], served=True)
        return pending if was_marked else None

    def _dead_port(self, member: Member) -> Note | None:
        return routing.dead_port(self._now, member, self._plan.records[member.name])

    def _unfit(self, pending: Member, active: Member | None) -> Note | None:
        if traffic.wanted_serve_service(self._now, pending) is None:
            return traffic.NO_SERVE_PORT
        if active and (dead := self._dead_port(pending)):
            return dead
        report = pending.contact.report
        why = traffic.unfit(self._now, pending, report, active) if report else "Ray has not answered yet"
        return Note("Unfit", why) if why else None

    def _create(self, goal: Goal, name: str) -> Note:
        seen = self._now.seen
        if name in seen.members:
            return Note("Deleted", "it was deleted, and is made again once it is gone")
        if sharer := next(
            (each for each in seen.members.values() if roles.shared_storage(self._now, each)), None
        ):
            return Note(
                "SharedStorage",
                f"it waits for RayCluster {sharer.name} to go, which has the same keys in Redis",
            )
        # It may hold the very resources that this one needs.
        dropped = {each for each, record in self._plan.records.items() if not record.served}
        if dropped := dropped - {traffic.selected_cluster(seen.service, seen.services)}:
            return Note("Creating", f"it waits for RayCluster {min(dropped)} to be deleted")
        if name == seen.service.status.pending_service_status.ray_cluster_name:
            self._plan.steps.append(members.creation(seen.service, goal, name))
        return Note("Creating", "it is being created")

    def _route(self, front: Member, active: Member | None) -> None:
        wanted = routing.route(self._plan, self._now, front, active)
        if wanted is None:
            return
        converged = traffic.converge_services(self._plan, self._now, wanted)
        status, adoption = (
            self._now.service.status,
            noting_children(self.state.adoption, {each.title: each.applied for each in wanted}),
        )
        if (
            converged
            and not self._now.parent.held
            and not written_by_another(status.conditions, status.observed_generation)
        ):
            adoption = None
        self.state = replace(self.state, adoption=adoption)

    def _retire_others(self) -> None:
        """A cluster is left alone until neither status nor the serve Service names it."""
        seen = self._now.seen
        named = {
            seen.service.status.active_service_status.ray_cluster_name,
            seen.service.status.pending_service_status.ray_cluster_name,
        }
        named |= {self.roles.active, self.roles.pending}
        if self._phase != "timed out":
            named.add(traffic.selected_cluster(seen.service, seen.services))
        for name in [name for name in self._plan.records if name not in named]:
            if self._phase == "timed out":
                self._plan.records[name] = replace(self._plan.records[name], served=False)
            retirement.retire(self._plan, self._now, self._now.members[name])

    def _store_records(self) -> list[str]:
        plan, adopting, steps = self._plan, [], []
        for name, record in plan.records.items():
            member = self._now.members[name]
            if step := members.recording(self._now, member, record, active=name == self.roles.active):
                steps.append(step)
                if member.stored_record() is None:
                    adopting.append(step.goal)
            # Apart, so that a spec that the server refuses does not hold up the record.
            elif self._update and self._update[0] == name:
                steps.append(self._update[1])
        plan.steps[:0] = steps
        return adopting


def _with_cluster_blocker(member: Member, problem: Note) -> Note:
    """Serve waits for Pods, and only the cluster knows what those wait for."""
    if member.cluster.spec.suspend:
        remedy = "set the RayCluster's own spec.suspend to false, unless a queue is to do that"
        return Note(
            problem.reason,
            f"it is suspended, and rayClusterConfig.suspend only reaches new clusters; {remedy}",
        )
    conditions = member.cluster.status.conditions
    for kind in (types.ACCEPTED, types.READY):
        verdict = find(conditions, kind)
        if verdict and verdict.status == "False" and problem.reason != "ServeConfigFailed":
            return Note(problem.reason, f"{problem.message}; {verdict.message}")
    return problem
