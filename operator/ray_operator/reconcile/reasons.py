"""Reasons of the UpToDate condition that any kind can have. Each controller lists its own in `reasons`."""

from enum import StrEnum


class Reason(StrEnum):
    AWAITING_EDIT = "AwaitingEdit"
    NAME_CONFLICT = "NameConflict"
    NOT_ACCEPTED = "NotAccepted"
    NOT_PUBLISHED = "NotPublished"
    QUEUE_CHANGED = "QueueChanged"
    REPLACING = "Replacing"
    RETRYING = "Retrying"
    STEP_FAILED = "StepFailed"
    SUSPENDING = "Suspending"
    UNPUBLISHING = "Unpublishing"


IN_PROGRESS = frozenset(
    {
        "AwaitingAutoscaler",
        "AwaitingPromotion",
        "Deploying",
        "Initializing",
        "NotSubmitted",
        "Recreating",
        "Replacing",
        "ReplacingHead",
        "Retrying",
        "Rolling",
        "RollingBack",
        "Scaling",
        "Stopping",
        "Suspending",
        "Unpublishing",
        "Updating",
        "Upgrading",
    }
)
"""The reasons of UpToDate that pass by themselves, unless a blocker is `stuck`."""
