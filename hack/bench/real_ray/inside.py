"""The program that takes the turns, in the local cluster's network: `FOLDER REPEATS SUBJECT...`.

FOLDER is the cluster's. Each subject has a namespace of its name. It prints each subject's runs as JSON.
"""

import itertools
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from hack import release
from hack.bench.clusters import Figures
from hack.bench.real_ray import manifests, turns
from hack.kubectl import Kubectl
from hack.paths import crd_files
from hack.process import Daemon, run_main, say

LIMIT, OPERATOR, RELEASE = "limit", "operator", "release"
# The turns that are compared follow each other, so that a change in the machine's load affects them alike.
_ROUND: Sequence[tuple[str, turns.Play]] = (
    (RELEASE, turns.cluster),
    (OPERATOR, turns.cluster),
    (LIMIT, turns.bare_cluster_and_job),
    (OPERATOR, turns.http_job),
    (OPERATOR, turns.job),
    (LIMIT, turns.bare_job),
    (RELEASE, turns.service),
    (LIMIT, turns.bare_service),
    (OPERATOR, turns.service_and_upgrade),
)


def main() -> None:
    folder, repeats, subjects = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    kubeconfig = folder / "admin.kubeconfig"
    kubectl = Kubectl(kubeconfig)
    _prepare(kubectl, subjects)
    operators = [_start_operator(each, kubeconfig) for each in subjects if each != LIMIT]
    numbers = itertools.count()

    def take(subject: str, play: turns.Play) -> Figures:
        for operator in operators:
            operator.raise_if_exited()
        turn = turns.Turn(kubectl, subject, f"turn-{next(numbers)}")
        figures = play(turn)
        turn.clean_up()
        return figures

    take(OPERATOR, turns.cluster)  # This one reads the image from disk, so it does not count.
    runs: dict[str, list[Figures]] = {subject: [{} for _ in range(repeats)] for subject in subjects}
    for repeat, (subject, play) in itertools.product(range(repeats), _ROUND):
        if subject in subjects:
            figures = take(subject, play)
            runs[subject][repeat] |= figures
            shown = ", ".join(f"{key} {seconds:.1f} s" for key, seconds in figures.items())
            say(f"Real Ray, {subject}, {repeat + 1} of {repeats}: {shown}")
    print(json.dumps(runs))


def _prepare(kubectl: Kubectl, namespaces: Sequence[str]) -> None:
    kubectl("create", "--validate=false", *(f"--filename={path}" for path in crd_files()))
    for namespace in namespaces:
        kubectl("create", "namespace", namespace)
        kubectl("create", f"--namespace={namespace}", objects=[manifests.application()])
        kubectl("wait", f"--namespace={namespace}", "--for=create", "serviceaccount/default")
    kubectl("wait", "--for=condition=Established", "crd", "--all")


def _start_operator(subject: str, kubeconfig: Path) -> Daemon:
    command = (
        release.command() if subject == RELEASE else [str(Path(sys.executable).with_name("ray-operator"))]
    )
    command += [f"--watch-namespace={subject}", f"--leader-election-namespace={subject}"]
    command += ["--metrics-addr=0", "--health-probe-bind-address=0"]
    return Daemon(command, kubeconfig.with_name(f"{subject}.log"), env={"KUBECONFIG": str(kubeconfig)})


if __name__ == "__main__":
    run_main(main)
