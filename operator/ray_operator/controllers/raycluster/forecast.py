"""What `ray-operator plan` needs to know about RayClusters."""

from collections.abc import Iterator, Sequence
from typing import Any

from controller_runtime.objects import Kind, Object
from ray_api import labels
from ray_api.meta import ObjectMeta
from ray_api.problems import Problem
from ray_api.queries import gcs_storage, uses_tls
from ray_api.raycluster import RayCluster
from ray_operator.controllers.definition import Forecaster
from ray_operator.controllers.raycluster.model import ClusterDecision, Observed
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube import kinds
from ray_operator.kube.views import Child, Secret, SecretMeta
from ray_operator.resources import names
from ray_operator.resources.claims import CLAIM, Claim
from ray_operator.resources.pods.auth_mode import TOKEN_KEY
from ray_operator.resources.pods.autoscaler import users_account
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.secrets import TLS_KEYS
from ray_operator.settings import Settings


class ClusterForecaster(Forecaster):
    def assumed_objects(self, resource: RayCluster) -> Iterator[tuple[Kind[Any], Object]]:
        namespace, auth = resource.metadata.namespace, resource.spec.auth_options
        if auth and auth.secret_name:
            metadata = SecretMeta(name=auth.secret_name, namespace=namespace)
            yield kinds.SECRET, Secret(metadata=metadata, data={TOKEN_KEY: b"?"})
        if account := users_account(PodContext.of(resource, Settings())):
            yield kinds.SERVICE_ACCOUNT, Child(metadata=ObjectMeta(name=account, namespace=namespace))
        for node_type in (labels.HEAD, labels.WORKER) if uses_tls(resource.spec) else ():
            metadata = SecretMeta(
                name=names.tls_secret(resource.metadata.name, node_type), namespace=namespace
            )
            yield kinds.SECRET, Secret(metadata=metadata, data=dict.fromkeys(TLS_KEYS, b"?"))
        if claim := gcs_storage(resource.spec).claim_name:
            yield CLAIM, Claim(metadata=ObjectMeta(name=claim, namespace=namespace))

    def problems(self, observed: Observed) -> Sequence[Problem]:
        return observed.validated.problems

    def needs_second_reconcile(self, observed: Observed, decision: ClusterDecision) -> bool:
        """Whether Pods have yet to be deleted. That happens only after status reports the suspension."""
        return (
            decision.suspended
            and bool(decision.pods.active)
            and not any(step.key.type is ClusterStep.SUSPEND for step in decision.plan.steps)
        )
