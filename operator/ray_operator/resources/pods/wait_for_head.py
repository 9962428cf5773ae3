"""The script of `wait-gcs-ready`, the init container in which a worker waits for the head.

An open port is not enough, because a service mesh accepts a connection to any port. The worker starts once
GCS has spoken, which a gRPC server without TLS does first. Otherwise it needs `ray health-check` to pass.
That command takes two seconds of CPU to import Ray, so the script first watches for the port to open.
"""

from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.shell import word

# After this long only Ray's check runs, which also works where Bash cannot connect, as behind a gRPC proxy.
_WATCH_PORT_SECONDS = 20
_QUIET_SECONDS = 120
# An HTTP/2 server's first frame begins with a zero byte. `read` fails on silence and on a closed connection.
_READ_GREETING = '{ read -r -d "" -t 0.3 text && [ -z "$text" ]; }'


def script(pod_context: PodContext) -> str:
    # The final dot saves a DNS query for each of the Pod's search domains.
    host, port = word(pod_context.head_host.rstrip(".") + "."), word(pod_context.gcs_port)
    connect, greeted = (
        f"""timeout 2 "$BASH" -c '{command} <>"/dev/tcp/$0/$1"' {host} {port} 2>/dev/null"""
        for command in (":", _READ_GREETING)
    )
    check = f"ray health-check --address {pod_context.gcs_address_for_shell}"
    lines = [
        "trap 'exit 143' TERM",  # A container's first process ignores SIGTERM unless it handles it.
        'echo "Waiting for the head."',
        f'until {connect} || [ "$SECONDS" -ge {_WATCH_PORT_SECONDS} ]; do sleep 0.5; done',
        f"until {greeted} || output=`{check} 2>&1`; do",
        'echo "The head does not answer yet, after $SECONDS s."',
        f'[ "$SECONDS" -lt {_QUIET_SECONDS} ] || echo "$output"',
        "sleep 5",
        "done",
    ]
    return "\n".join(lines)
