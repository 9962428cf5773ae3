"""The RayCronJob controller: what it watches, and what it remembers from one reconcile to the next."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from controller_runtime.errors import DecodeError
from controller_runtime.objects import Object, Request, controller_of
from controller_runtime.reconcile import Context
from ray_api import labels, raycronjob
from ray_api.raycronjob import RayCronJob
from ray_api.validation import validate_cron_job
from ray_operator.controllers.definition import ControllerDefinition, Dependencies, Watch, generation_is_new
from ray_operator.controllers.raycronjob import status
from ray_operator.controllers.raycronjob.decide import decide
from ray_operator.controllers.raycronjob.forecast import CronForecaster
from ray_operator.controllers.raycronjob.model import CronDecision, Observed, ValidatedSpec
from ray_operator.controllers.raycronjob.spec import GATE, GATE_IS_OFF, all_warnings, validate
from ray_operator.kube import kinds
from ray_operator.reconcile.conditions import warning_notice
from ray_operator.reconcile.executor import Outcome, StepFailure
from ray_operator.reconcile.memo import SpecMemo
from ray_operator.reconcile.plan import StepKey
from ray_operator.reconcile.reconciler import ResourceReconciler, StatusUpdate


class CronReconciler(ResourceReconciler[RayCronJob, Observed, CronDecision]):
    __slots__ = ("_last_scheduled", "_settings", "_validated")

    def __init__(self, dependencies: Dependencies) -> None:
        self._settings = dependencies.settings
        self._validated = SpecMemo[ValidatedSpec]()
        self._last_scheduled = 0

    def validate(self, resource: RayCronJob) -> ValidatedSpec:
        return self._validated.get(resource, lambda: validate(resource, self._settings))

    async def observe(
        self, context: Context, resource: RayCronJob, failures: Mapping[StepKey, StepFailure]
    ) -> Observed:
        validated = self.validate(resource)
        observed = Observed(
            cron_job=resource, validated=validated, now=context.clock(), remembered=self._last_scheduled
        )
        client, metadata = context.client, resource.metadata
        try:
            owned = await client.owned(kinds.RAY_JOB, resource)
            labelled = await client.labelled(kinds.RAY_JOB, metadata.namespace, metadata.name)
        except DecodeError as error:
            return replace(observed, undecodable_job=str(error))
        return replace(observed, jobs=[*{job.metadata.uid: job for job in owned + labelled}.values()])

    def decide(self, observed: Observed) -> CronDecision:
        return decide(observed)

    def status(self, observed: Observed, decision: CronDecision, outcome: Outcome) -> StatusUpdate | None:
        if observed.may_be_hidden:
            return None
        old, (new, causes) = observed.cron_job.status, status.compute(observed, decision, outcome)
        events = [*status.events(observed)]
        notice = warning_notice(raycronjob.KIND, observed.validated.warnings)
        self._last_scheduled = status.progress_after(decision, outcome).last
        # A finished RayJob is pruned only once its time is recorded.
        recorded = new.last_schedule_time != old.last_schedule_time
        return StatusUpdate(old=old, new=new, causes=causes, events=events, notice=notice, requeue=recorded)


class GateOffReconciler(CronReconciler):
    """Reports the RayCronJob as unsupported, and neither reads nor writes any RayJob."""

    __slots__ = ()

    async def observe(
        self, context: Context, resource: RayCronJob, failures: Mapping[StepKey, StepFailure]
    ) -> Observed:
        validated = ValidatedSpec(problems=[GATE_IS_OFF])
        return Observed(cron_job=resource, validated=validated, now=context.clock())


def _cron_job_of(job: Object) -> Iterator[Request]:
    owner = controller_of(job)
    if owner and owner.kind == raycronjob.KIND:
        yield Request(job.metadata.namespace, owner.name)
    elif name := job.metadata.labels.get(labels.CRON_JOB_NAME):
        yield Request(job.metadata.namespace, name)


RAY_CRON_JOB_CONTROLLER = ControllerDefinition(
    kind=kinds.RAY_CRON_JOB,
    reconciler=CronReconciler,
    watches=(Watch(kinds.RAY_JOB, _cron_job_of),),
    gate=GATE,
    while_gate_is_off=ControllerDefinition(
        kind=kinds.RAY_CRON_JOB, reconciler=GateOffReconciler, validate=lambda cron_job: [GATE_IS_OFF]
    ),
    has_new_edit=generation_is_new,
    validate=validate_cron_job,
    warnings=all_warnings,
    forecaster=CronForecaster(),
)
