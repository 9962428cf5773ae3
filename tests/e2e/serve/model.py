"""A model that loads slowly, and whose autoscaling only its code declares."""

import asyncio
import os
import time

from ray import serve


class Model:
    def __init__(self, word, load_seconds):
        time.sleep(load_seconds)
        if word == "raises":
            raise RuntimeError("the weights are damaged")
        self.word = word

    async def __call__(self, request):
        await asyncio.sleep(float(request.query_params.get("seconds", 0)))
        return f"{self.word} {os.environ['BUILD']}"


def build(args):
    """`args` has the `word` to answer with, and may have `load_seconds`, `deployment` and `autoscaled`."""
    options = {"name": args.get("deployment", "Model"), "ray_actor_options": {"num_cpus": 0.5}}
    options["max_ongoing_requests"] = 100  # With Ray's 5, one replica would fall behind the paced client.
    if args.get("autoscaled"):
        # A replica handles three requests at a time, so it can answer half of two 3 s requests a second.
        options["max_ongoing_requests"] = 3
        options["autoscaling_config"] = {
            "max_replicas": 4,
            "target_ongoing_requests": 1,
            "upscale_delay_s": 0,
            "downscale_delay_s": 10,
            "look_back_period_s": 12,
        }
    return serve.deployment(**options)(Model).bind(args["word"], args.get("load_seconds", 0))
