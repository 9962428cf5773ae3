"""KubeRay's feature gates. A value that asks for something which we do not do is rejected."""

from argparse import ArgumentTypeError

from ray_operator.command.parsing import boolean, suggestion

# The values that each gate may have. The first is the default.
HONOURED: dict[str, tuple[bool, ...]] = {
    "RayClusterStatusConditions": (True,),
    "RayJobDeletionPolicy": (True, False),
    "RayMultiHostIndexing": (True,),
    "RayServiceIncrementalUpgrade": (True, False),
    "RayCronJob": (False, True),
    "SidecarSubmitterRestart": (False,),
    "RayClusterMTLS": (False, True),
    "RayClusterNetworkPolicy": (False, True),
    "RayClusterHistoryServer": (False, True),
    "GCSFaultToleranceEmbeddedStorage": (False, True),
    "KubernetesWAS": (False,),
    "NodeLabelDelivery": (False,),
    "RayNodeEventForwarder": (False,),
    "GCSFaultToleranceActivePassiveHead": (False,),
}
# Each of these sets all gates of one stage. KubeRay's beta gates are those that are on by default.
STAGES = {False: "AllAlpha", True: "AllBeta"}


def parse(text: str) -> list[tuple[str, bool]]:
    """Parse `A=true,B=false` into pairs. Unknown gate names are not rejected here."""
    gates = []
    for entry in filter(str.strip, text.split(",")):
        name, equals, value = entry.partition("=")
        if not equals:
            raise ArgumentTypeError(f"{name.strip()!r} has no value; write {name.strip()}=true or =false")
        gates.append((name.strip(), boolean(value.strip())))
    return gates


def is_on(name: str, given: dict[str, bool]) -> bool:
    """Return whether a gate is on.

    A gate's own entry wins over that of its stage, which skips the gates that cannot have its value.
    """
    default = HONOURED[name][0]
    by_stage = given.get(STAGES[default], default)
    return given.get(name, by_stage if by_stage in HONOURED[name] else default)


def switched_on(given: dict[str, bool]) -> frozenset[str]:
    return frozenset(name for name in HONOURED if is_on(name, given))


def refusals(gates: dict[str, bool]) -> list[str]:
    found = []
    for name, value in gates.items():
        if name in STAGES.values():
            continue
        if name not in HONOURED:
            found.append(f"unknown feature gate {name}{suggestion(name, [*HONOURED, *STAGES.values()])}")
        elif value not in HONOURED[name]:
            found.append(f"the feature gate {name}={str(value).lower()} is not supported")
    return found
