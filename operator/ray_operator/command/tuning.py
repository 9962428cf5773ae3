"""Settings of the Python process that make the operator start sooner, and use less CPU and memory."""

import gc
import logging
import resource
import sys
from asyncio.sslproto import SSLProtocol

# The size of one TLS record. By default, asyncio keeps 256 KiB for each connection and allocates as much
# again for each read. uvloop has its own TLS code, so this is for leader election's connections.
_TLS_READ_BYTES = 2**14
# While a thread validates a large spec, the event loop waits this long after each system call. Python's
# default is ten times as long.
_THREAD_SWITCH_SECONDS = 0.0005
# Almost everything is freed by reference counting. Python's default is to look for cycles after 700.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 5000
_MOST_FILES = 2**16


def tune() -> None:
    """Apply the settings. Call it once everything is imported."""
    SSLProtocol.max_size = _TLS_READ_BYTES
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    gc.freeze()  # Modules are never freed, so the collector need not visit them again.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


def raise_file_limit() -> int:
    """Raise the soft limit on open files toward the hard one, as Go programs do, and return it."""
    soft, hard = (
        _MOST_FILES if each == resource.RLIM_INFINITY else min(each, _MOST_FILES)
        for each in resource.getrlimit(resource.RLIMIT_NOFILE)
    )
    if soft < hard:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    return hard
