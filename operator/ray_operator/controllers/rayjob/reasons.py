"""Reasons of the UpToDate condition that only a RayJob has."""

from enum import StrEnum


class JobReason(StrEnum):
    EDIT_TOO_LATE = "EditTooLate"
    INITIALIZING = "Initializing"
    NOT_SUBMITTED = "NotSubmitted"
    RAY_UNREACHABLE = "RayUnreachable"
    SCALING = "Scaling"
    STOPPING = "Stopping"
    CLEAN_UP_SKIPPED = "CleanUpSkipped"
