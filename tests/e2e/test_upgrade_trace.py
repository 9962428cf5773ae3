"""An upgrade on real Ray, as the deployed Jaeger shows it. docs/trace.png is such a trace."""

import json

from tests.e2e.serve.harness import create_echo
from tests.support.jaeger import orphans, phases, spans_of, traces_in
from tests.support.ray_services import serve_config


def test_an_upgrade_is_one_trace_of_phases_and_a_bad_import_path_is_an_error(kube, deployed, tmp_path):
    service = create_echo(kube, rayClusterDeletionDelaySeconds=10)
    old = service.wait_until_settled()

    def edit(generation, **tags):
        tags |= {"k8s.namespace.name": kube.namespace, "k8s.resource.generation": str(generation)}
        [trace] = service.wait(lambda: deployed.traces("edit RayService", tags))
        # Jaeger's page opens this file, under "JSON File".
        (tmp_path / f"edit-{generation}.json").write_text(json.dumps({"data": [trace]}))
        return spans_of(trace)

    service.set_build("2")
    service.wait(lambda: service.active() != old and old not in service.clusters())
    service.wait(lambda: "drain" in (span.name for span in phases(edit(2))))
    upgrade = edit(2)
    service.patch(
        serveConfigV2=serve_config(import_path="missing_module:app", app={"args": {"a": "swordfish"}})
    )
    failure = edit(3, error="true")

    names = [span.name for span in phases(upgrade)]
    assert names[0] == "scheduling" and names[-2:] == ["switch", "drain"]
    assert {"image pull and start", "Serve deploy"} <= set(names)
    assert orphans(upgrade) == []
    assert [span for span in upgrade + edit(1) if span.failed] == []
    assert {span.tags.get("k8s.resource.name") for span in upgrade} >= {"echo", service.active()}

    [root] = [span for span in failure if span.parent is None]
    assert root.tags["condition.reason"] == "ServeConfigFailed"
    assert "import_path missing_module:app" in root.tags["condition.message"]
    assert "swordfish" not in str(failure)
    assert traces_in(kube.kubectl("describe", "rayservice", "echo"))[-1] == root.trace_id
