"""Decides which release is watched, whose requests to count for it, and whether it is to be rolled back.

A release is a new cluster, watched until the old one is deleted, or a Serve config that was sent to the
serving cluster, watched for a minute. `upgrade/revert.py` carries out a rollback.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from controller_runtime.events import Event
from ray_api.annotations import max_error_percent
from ray_operator.controllers.rayservice.model import (
    CountReplies,
    DecisionContext,
    ManagedCluster,
    Records,
    Roles,
)
from ray_operator.controllers.rayservice.release.counts import LEAST_REQUESTS, Counts
from ray_operator.controllers.rayservice.serve.scaling import unscaled_digest
from ray_operator.controllers.rayservice.spec import DesiredCluster
from ray_operator.rayclient.replies import Tally
from ray_operator.rayclient.serve import application_names
from ray_operator.reconcile.plan import Part, Plan, Remark, RequeueAfter
from ray_operator.state.stored import Release, RolledBack

IN_PLACE_SECONDS = 60
REPORT_SECONDS = 10
"""How often Ray's processes report their counters, and so how far those lag."""
_SCRAPE_SECONDS, _SCRAPES_A_SECOND = 2.0, 20


class Watch(NamedTuple):
    release: Release | None
    plan: Plan = Plan()
    ray_calls: Sequence[CountReplies] = ()


def judge(ctx: DecisionContext, records: Records, release: Release | None) -> Release | None:
    """Returns the release, rolled back if its errors call for that, or no longer so after an edit."""
    desired, digest = ctx.desired, ctx.observed.validated.digest
    if release is None or desired is None:
        return release
    if (release := release if desired.replaces else _following_copies(release, records)) is None:
        return None
    if release.rolled_back:
        lasts = desired.replaces or release.rolled_back.spec_digest == digest  # A copy takes up no edit.
        return release if lasts else replace(release, rolled_back=None, counts_from=0)
    new, old = ctx.clusters.get(release.cluster), ctx.clusters.get(release.previous_cluster)
    # An edit that has only just arrived is not to blame.
    is_wanted = new and desired.fits(records[new.name]) and release.config == desired.config.digest
    # A head that is being evicted will do, since a copy then replaces its cluster.
    can_return = old and old.pods.head and not old.cluster.spec.suspend
    if not (new and is_wanted and can_return) or release.config == release.previous_config:
        return release
    counts, limit = new.serve.counts, max_error_percent(ctx.service.metadata.annotations)
    if release.failing_before is None or counts.period != _after(release):
        return release
    for application in sorted(counts.samples.keys() - release.failing_before):
        tally = counts.recent(application)
        # An application of `serve.run` is no part of a release.
        failing = tally.requests >= LEAST_REQUESTS and tally.exceeds(limit)
        if failing and application in application_names(desired.config):
            verdict = RolledBack(
                spec_digest=digest, application=application, requests=tally.requests, errors=tally.errors
            )
            return replace(release, rolled_back=verdict)
    return release


def watch(ctx: DecisionContext, roles: Roles, records: Records, release: Release | None) -> Watch:
    """Returns the release to store, and the scrapes that are due. `records` are as just decided."""
    if ctx.desired is None or (release and release.rolled_back):
        return Watch(release)
    limit = max_error_percent(ctx.service.metadata.annotations)
    release = _current(ctx.desired, roles, records, release) if limit < 100 else None
    if release is None:
        return Watch(None)
    new, old = ctx.clusters.get(release.cluster), ctx.clusters[release.previous_cluster]
    now, counts = ctx.observed.now, old.serve.counts
    release = replace(release, counts_from=_counts_from(release, new, records, now))
    if counts.period == _before(release) and counts.counters:
        release = replace(release, failing_before=_failing(counts, release.failing_before, limit))
    if counts.period == _after(release) and counts.read_at >= counts.began_at + IN_PLACE_SECONDS:
        return Watch(None)
    counted = _counted(release, roles, new, old, now)
    waits = {call: _until_scrape(ctx.clusters[call.cluster], call, release, now) for call in counted}
    parts: list[Part] = [RequeueAfter(min(wait, REPORT_SECONDS)) for wait in waits.values() if wait > 0]
    parts.append(RequeueAfter(release.counts_from - now) if now < release.counts_from else None)
    if release.counts_from and release.config != release.previous_config:
        parts.append(Remark(f"The release is watched, and is rolled back if over {limit}% of requests fail"))
    if unread := _unread(ctx, release):
        note = f"Requests that cannot be counted roll no release back: {unread}"
        event = None if release.reported else Event("RequestsNotCounted", "Reconcile", note, warning=True)
        release, parts = replace(release, reported=True), [*parts, Remark(note), event]
    return Watch(release, Plan.of(*parts), [call for call, wait in waits.items() if wait <= 0])


def _following_copies(release: Release, records: Records) -> Release | None:
    """Names the copy that has replaced either cluster after an eviction. It has no config to go back to."""
    copies = {record.replaces: name for name, record in records.items() if record.replaces and record.served}
    if release.cluster in copies and release.previous_config and not release.rolled_back:
        return None
    cluster, previous = (copies.get(name, name) for name in (release.cluster, release.previous_cluster))
    return replace(release, cluster=cluster, previous_cluster=previous)


def _current(
    desired: DesiredCluster, roles: Roles, records: Records, known: Release | None
) -> Release | None:
    """Returns the release that is under way. One that an edit overtakes passes on what it replaced."""
    if desired.replaces:  # A copy is no release.
        return known if known and known.previous_cluster in records else None
    active, config, cluster = records.get(roles.active), desired.config.digest, roles.pending or roles.active
    if active is None or roles.target != cluster or (active.rollback and not roles.pending):
        return None
    if known and known.cluster == cluster and known.previous_cluster in records:
        if known.config == config:
            return known
        if known.previous_cluster == roles.active:
            return replace(known, config=config, counts_from=0)
    release = Release(cluster=cluster, config=config, previous_cluster=roles.active)
    if roles.pending:
        return release
    edited = config not in (active.last_good_config, unscaled_digest(active.sent_config))
    if edited and active.last_good_config:
        return replace(release, previous_config=active.last_good_config)
    return None


def _counts_from(release: Release, new: ManagedCluster | None, records: Records, now: float) -> int:
    """Returns from when on the cluster's counters are the new version's, or 0 while that is not known."""
    if release.counts_from:
        return min(release.counts_from, math.ceil(now) + REPORT_SECONDS)
    record, details = records.get(release.cluster), new.serve.details if new else None
    if not (new and record and details and record.served and record.deployed_hash == details.deployed_hash):
        return 0
    if unscaled_digest(record.sent_config) != release.config:
        return 0
    if not ((stored := new.stored_record()) and stored.served):
        return math.floor(now)
    # The errors of a config that an edit mends are still being reported, and must not count against it.
    deploying = any(app.status == "DEPLOYING" for app in details.applications.values())
    return 0 if deploying and release.previous_config else math.ceil(now) + REPORT_SECONDS


def _failing(counts: Counts, known: Sequence[str] | None, limit: int) -> tuple[str, ...]:
    """Returns the applications that are above the limit. Only recent requests can clear one."""
    failing = set(known or ())
    for application in counts.earlier.keys() | counts.samples.keys():
        # The window is short, so that a cause that hits both versions shows here first.
        recent = counts.recent(application, REPORT_SECONDS)
        if recent.requests >= LEAST_REQUESTS:
            failing.discard(application)
        else:
            recent = recent.plus(counts.earlier.get(application, Tally()))
        if recent.exceeds(limit):
            failing.add(application)
    return tuple(sorted(failing)[:100])


def _counted(
    release: Release, roles: Roles, new: ManagedCluster | None, old: ManagedCluster, now: float
) -> list[CountReplies]:
    """Returns what is to be counted now: the old version while it serves, and then the new one."""
    after = new is not None and 0 < release.counts_from <= now
    if new is old:
        before = release.failing_before is None and not after
    else:
        # An upgrade may wait for its Pods for days.
        before = release.failing_before is None or bool(roles.pending and new and new.serve.details)
    calls = [CountReplies(old.name, _before(release))] if before else []
    return [*calls, CountReplies(release.cluster, _after(release))] if after else calls


def _until_scrape(managed: ManagedCluster, call: CountReplies, release: Release, now: float) -> float:
    counts = managed.serve.counts
    if counts.reading:
        return math.inf  # Its end brings the next reconcile.
    if counts.period != call.period or counts.read_at > now:
        return 0.0
    least = _SCRAPE_SECONDS if call.period == _after(release) else REPORT_SECONDS
    return counts.read_at + max(least, len(managed.pods.active) / _SCRAPES_A_SECOND) - now


def _unread(ctx: DecisionContext, release: Release) -> str:
    """Says which counters could not be read, of either version."""
    found = (each.serve.counts for each in ctx.clusters.values())
    periods = (_before(release), _after(release))
    return "; ".join(each.unread for each in found if each.unread and each.period in periods)


def _before(release: Release) -> str:
    return f"before {release.cluster} {release.previous_config}"


def _after(release: Release) -> str:
    return f"after {release.cluster} {release.counts_from}"
