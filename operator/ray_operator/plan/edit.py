"""Forecasts an edit: runs the reconcilers on an applied resource, and on the Ray resources it changes."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from controller_runtime.client import Client
from controller_runtime.errors import ApiError, DecodeError
from controller_runtime.objects import Kind, Object, Undecodable
from ray_api import labels, rayjob
from ray_api.meta import Json
from ray_api.validation import decode_problem
from ray_operator.controllers.definition import ControllerDefinition, Dependencies
from ray_operator.controllers.raycluster.model import ClusterDecision
from ray_operator.controllers.rayjob.children import delete_cluster
from ray_operator.controllers.rayjob.model import JobDecision
from ray_operator.controllers.rayservice.model import Phase, ServiceDecision
from ray_operator.kube import kinds
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.plan import effects, pod_changes, quota
from ray_operator.plan.apply import Applied
from ray_operator.plan.dry_run import reconciles_of, to_forecast
from ray_operator.plan.dry_run_client import DryRunClient
from ray_operator.plan.effects import Effect
from ray_operator.plan.pod_changes import PodChanges
from ray_operator.plan.reader import Reader
from ray_operator.plan.report import Forecast, left_alone, subject_of
from ray_operator.rayclient.dashboard import Dashboard
from ray_operator.rayclient.errors import RayError
from ray_operator.rayclient.nodes import Work
from ray_operator.reconcile.driver import Reconciled, other_manager
from ray_operator.reconcile.plan import Create, Delete, Patch, Step, target_name
from ray_operator.reconcile.reasons import IN_PROGRESS

_MOST_RECONCILES = 4
# While steps are listed, these only repeat them.
_UNDER_WAY = IN_PROGRESS - {"AwaitingAutoscaler"}


@dataclass(kw_only=True)
class Edit:
    """One resource of a file, and all that applying it would cause."""

    kind: Kind[Any]
    applied: Applied
    effects: list[Effect] = field(default_factory=list)
    forecasts: list[Forecast] = field(default_factory=list)
    """Its own, and then those of the Ray resources that it creates or changes."""

    @property
    def namespace(self) -> str:
        return str(self.applied.after["metadata"]["namespace"])

    @property
    def name(self) -> str:
        return str(self.applied.after["metadata"]["name"])

    @property
    def disruptive(self) -> bool:
        return any(each.disruptive for each in self.effects)

    @property
    def exceeds_quota(self) -> bool:
        return any(each.details.get("shortages") for each in self.effects)

    @property
    def accepted(self) -> bool:
        return not any(each.problems for each in self.forecasts)

    def stored(self) -> Object | Undecodable:
        found: Object | Undecodable = self.kind.decode(msgspec.json.encode(self.applied.after))
        return found

    def replaced(self) -> Object | Undecodable | None:
        return self.kind.decode(msgspec.json.encode(self.applied.before)) if self.applied.before else None


class EditForecaster:
    """`client` reads the cluster as it is. `controllers` are those that the operator runs."""

    def __init__(
        self,
        reader: Reader,
        client: Client,
        controllers: Sequence[ControllerDefinition],
        dependencies: Dependencies,
    ) -> None:
        self._reader, self._client, self._dependencies = reader, client, dependencies
        self._controllers = {each.kind.name: each for each in controllers}
        self._quotas: dict[str, quota.Quotas | None] = {}

    async def fill_in(self, edits: Sequence[Edit]) -> None:
        """Adds the effects and forecasts to each edit. Each sees the file's other resources as applied."""
        stored = [each.stored() for each in edits]
        applied = {each.namespace: DryRunClient(self._client) for each in edits}
        for edit, resource in zip(edits, stored, strict=True):
            if not isinstance(resource, Undecodable):
                applied[edit.namespace].assume(edit.kind, resource)
        for edit, resource in zip(edits, stored, strict=True):
            if isinstance(resource, Undecodable):
                problems = [decode_problem(resource.error)]
                edit.forecasts.append(Forecast(subject=subject_of(edit.kind, resource), problems=problems))
                continue
            client = DryRunClient(applied[edit.namespace])
            await self._follow(edit, edit.kind, resource, client, is_new=edit.applied.before is None)
            edit.effects += effects.of_queue(edit.replaced(), resource)
            edit.effects.sort(key=lambda each: (not each.disruptive, each.type == "Upgrade"))

    async def _follow(
        self, edit: Edit, kind: Kind[Any], resource: Object, client: DryRunClient, *, is_new: bool
    ) -> None:
        definition = self._controllers.get(kind.name)
        if other_manager(resource):
            edit.forecasts.append(left_alone(kind, resource))
            return
        if definition is None:
            remark = "it is left out, because you may not list what its controller reads"
            edit.forecasts.append(Forecast(subject=subject_of(kind, resource), remarks=[remark]))
            return
        try:
            reconciles = await self._reconcile(definition, resource, client)
        except DecodeError as error:
            remark = f"nothing can be done while {error}"
            edit.forecasts.append(Forecast(subject=subject_of(kind, resource), remarks=[remark]))
            return
        settings = self._dependencies.settings
        forecast = to_forecast(definition, resource, reconciles, settings, from_file=is_new)
        forecast.steps += _after_the_job_has_stopped(reconciles[-1], forecast.steps)
        if forecast.steps:
            forecast.blockers = [each for each in forecast.blockers if each.reason not in _UNDER_WAY]
        edit.forecasts.append(forecast)
        edit.effects += effects.of_resource(reconciles, edited=edit.applied.operation != "none")
        if isinstance(first := reconciles[0].decision, ClusterDecision):
            changes = pod_changes.of_decision(reconciles[0].observed, first, forecast.steps, settings)
            await self._add_pod_effects(edit, changes)
        decision = reconciles[-1].decision
        serves = isinstance(decision, ServiceDecision) and decision.phase is Phase.RUNNING
        # A cluster that an upgrade deletes later has drained by then, and its quota is needed until then.
        steps = (
            [step for each in reconciles for step in each.decision.plan.steps] if serves else forecast.steps
        )
        await self._follow_children(edit, steps, client, serves=serves)

    async def _reconcile(
        self, definition: ControllerDefinition, resource: Object, client: DryRunClient
    ) -> list[Reconciled]:
        """Reconciles until the next step would depend on Pods, on Ray or on another controller."""
        dependencies = self._dependencies._replace(random=random.Random(resource.metadata.name))
        reconciles: list[Reconciled] = []
        async for each in reconciles_of(definition, resource, client, dependencies):
            reconciles.append(each)
            actions = [action for step in each.decision.plan.steps for action in step.actions]
            if isinstance(each.decision, ClusterDecision):
                done = not definition.forecaster.needs_second_reconcile(each.observed, each.decision)
            else:
                done = any(isinstance(one, Create) and one.kind.name in self._controllers for one in actions)
            if done or len(reconciles) == _MOST_RECONCILES:
                break
        return reconciles

    async def _follow_children(
        self, edit: Edit, steps: Sequence[Step], client: DryRunClient, *, serves: bool
    ) -> None:
        """Follows each Ray resource that the steps create or edit, and each cluster that they delete.

        `serves` says that they are a running RayService's, which deletes only clusters without traffic.
        """
        actions = {
            (action.kind, target_name(action)): action
            for step in steps
            for action in step.actions
            if action.kind.name in self._controllers
            and (not isinstance(action, Patch) or "spec" in action.patch)
        }
        for (kind, name), action in actions.items():
            if isinstance(action, Delete):
                await self._add_deletion(edit, kind, action.target, in_use=not serves)
            elif child := await client.get(kind, edit.namespace, name):
                # As the API server would set them.
                uid, generation = child.metadata.uid or name, child.metadata.generation + 1
                child = replace(child, metadata=replace(child.metadata, uid=uid, generation=generation))
                client.assume(kind, child)
                await self._follow(edit, kind, child, client, is_new=isinstance(action, Create))

    async def _add_deletion(self, edit: Edit, kind: Kind[Any], deleted: Object, *, in_use: bool) -> None:
        if kind is kinds.RAY_CLUSTER:
            names = [deleted.metadata.name]
        else:
            names = [each.metadata.name for each in await self._client.owned(kinds.RAY_CLUSTER, deleted)]
        for name in names:
            if cluster := await self._client.get(kinds.RAY_CLUSTER, edit.namespace, name):
                pods = ClusterPods.of(cluster, await self._client.labelled(kinds.POD, edit.namespace, name))
                await self._add_pod_effects(edit, pod_changes.of_deletion(cluster, pods), in_use=in_use)

    async def _add_pod_effects(self, edit: Edit, changes: PodChanges, *, in_use: bool = True) -> None:
        specs: dict[str, Json] = {}
        if changes.deleted or changes.replaced:
            if in_use:
                edit.effects += effects.of_removed_pods(changes, await self._work(changes))
            selector = f"{labels.CLUSTER}={changes.cluster.metadata.name}"
            pods = await self._reader.every("v1", "pods", [edit.namespace], selector)
            specs = {each["metadata"]["name"]: each["spec"] for each in pods}
        if not (pods_changed := changes.for_quota(specs)):
            return
        quotas = await self._quotas_of(edit.namespace)
        shortages = quotas.take(pods_changed) if quotas else []
        second = any(each.type == "Upgrade" for each in edit.effects)
        if effect := effects.of_added_pods(changes, quota.total(pods_changed), shortages, second=second):
            edit.effects.append(effect)
        if quotas is None and changes.created:
            edit.applied.notes.append("you may not list ResourceQuotas, so they were not checked")

    async def _work(self, changes: PodChanges) -> dict[str, Work] | str:
        ask = self._dependencies.ray.work
        try:
            return await Dashboard().ask(self._client, changes.cluster, changes.pods.head, ask)
        except RayError as error:
            return str(error)

    async def _quotas_of(self, namespace: str) -> quota.Quotas | None:
        if namespace not in self._quotas:
            try:
                self._quotas[namespace] = quota.Quotas(
                    await self._reader.every("v1", "resourcequotas", [namespace])
                )
            except ApiError as error:
                if error.status != 403:
                    raise
                self._quotas[namespace] = None
        return self._quotas[namespace]


def _after_the_job_has_stopped(last: Reconciled, listed: Sequence[Step]) -> list[Step]:
    """Returns the deletion of a suspended RayJob's cluster, which comes once Ray has stopped the job."""
    decision = last.decision
    if not isinstance(decision, JobDecision) or decision.status.job_deployment_status != rayjob.SUSPENDING:
        return []
    step = delete_cluster(last.observed, "once the job has stopped")
    return [step] if step and all(each.key != step.key for each in listed) else []
