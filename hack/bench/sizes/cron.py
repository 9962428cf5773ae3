"""Times the decision about a RayCronJob that runs each minute and keeps its RayJobs, in this process.

Storing a month of RayJobs would take the API server many minutes.
"""

import statistics
import time

import msgspec

from hack.bench import manifests
from hack.bench.clusters import Figures
from hack.bench.report import Row
from hack.bench.stage import Stage
from ray_api.raycronjob import RayCronJob
from ray_api.rayjob import RayJob
from ray_operator.controllers.raycronjob import jobs, spec
from ray_operator.controllers.raycronjob.decide import decide
from ray_operator.controllers.raycronjob.model import Observed
from ray_operator.kube.finished_jobs import trim_ray_job
from ray_operator.kube.times import timestamp
from ray_operator.settings import Settings

_NOW = 1_800_000_000

ROWS = (Row("decision", "CPU for a decision that starts a run", "ms", 1),)


def observed(runs: int) -> Observed:
    manifest = {
        "metadata": {"name": "report", "namespace": "default", "uid": "1"},
        "spec": {"schedule": "* * * * *", "jobTemplate": manifests.ray_job("", "K8sJobMode")["spec"]},
        "status": {"lastScheduleTime": timestamp(_NOW - 60)},
    }
    cron_job = msgspec.convert(manifest, RayCronJob)
    made = (jobs.new_job(cron_job, _NOW - 60 * age).manifest for age in range(runs, 0, -1))
    done = (msgspec.convert(each | {"status": {"jobDeploymentStatus": "Complete"}}, RayJob) for each in made)
    validated = spec.validate(cron_job, Settings())
    return Observed(cron_job=cron_job, validated=validated, now=_NOW, jobs=[*map(trim_ray_job, done)])


async def measure(stage: Stage, runs: int) -> Figures:
    given, times = observed(runs), []
    for _ in range(5):
        started = time.process_time()
        assert decide(given).run
        times.append(time.process_time() - started)
    return {"decision": statistics.median(times) * 1000}
