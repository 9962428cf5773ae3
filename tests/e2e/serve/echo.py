"""The Serve application of the RayService tests. It answers with its configured word and its build.

If either is "broken", the status is 500.
"""

import asyncio
import os

from ray import serve
from starlette.responses import PlainTextResponse


@serve.deployment(max_ongoing_requests=100)
class Echo:
    word = "unset"

    def reconfigure(self, config):
        self.word = config["word"]

    async def __call__(self, request):
        # With `hold`, the request stays in flight until that file appears in the replica's Pod.
        hold = request.query_params.get("hold")
        while hold and not os.access(hold, os.F_OK):
            await asyncio.sleep(0.2)
        await asyncio.sleep(float(request.query_params.get("seconds", 0)))
        answer = f"{self.word} {os.environ['BUILD']}"
        return PlainTextResponse(answer, status_code=500) if "broken" in answer.split() else answer


app = Echo.bind()
