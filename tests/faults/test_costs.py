"""Below the limits, time and memory grow in proportion. `-s` prints the figures."""

import json
import subprocess
import sys

import pytest

from hack.paths import REPO
from tests.faults.costs import COSTLIEST_REPLIES

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")]


def cost(name, size):
    printed = subprocess.check_output([sys.executable, "-m", "tests.faults.costs", name, str(size)], cwd=REPO)
    print(name, size, printed.decode().strip())
    return json.loads(printed)


@pytest.mark.parametrize(("name", "usual"), [("groups", 50), ("pods", 2000), ("config", 200), ("reply", 200)])
def test_ten_times_the_usual_size_costs_about_ten_times_as_much(name, usual):
    small, large = cost(name, usual), cost(name, 10 * usual)
    # Quadratic work would cost a hundred times as much.
    assert large["seconds"] < 30 * small["seconds"]
    assert large["mib"] < 20 * small["mib"]


@pytest.mark.parametrize("shape", COSTLIEST_REPLIES)
def test_the_costliest_reply_that_is_decoded_takes_less_than_256_mib(shape):
    assert cost("costliest", shape)["mib"] < 256
