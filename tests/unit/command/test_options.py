import logging

import pytest
import yaml

from controller_runtime.controller import ControllerOptions
from controller_runtime.errors import FatalError
from ray_operator.command import flags, run
from ray_operator.command.options import Options
from ray_operator.settings import PodDefaults, Settings

DEFAULT_GATES = (
    "RayClusterStatusConditions=true,RayJobDeletionPolicy=true,RayMultiHostIndexing=true,"
    "RayServiceIncrementalUpgrade=true,RayCronJob=false,SidecarSubmitterRestart=false,RayClusterMTLS=false,"
    "RayClusterNetworkPolicy=false,RayClusterHistoryServer=false,GCSFaultToleranceEmbeddedStorage=false,"
    "KubernetesWAS=false,NodeLabelDelivery=false,RayNodeEventForwarder=false,"
    "GCSFaultToleranceActivePassiveHead=false"
)
HEADER = {"apiVersion": "config.ray.io/v1alpha1", "kind": "Configuration"}


def options(*arguments):
    return Options.from_flags(flags.parser().parse(arguments))


@pytest.fixture
def config(tmp_path):
    def write(**keys):
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(HEADER | keys))
        return f"--config={tmp_path}/config.yaml"

    return write


def test_with_no_flags_it_elects_a_leader_and_limits_no_rate():
    manager = run.manager_options(options())
    assert (manager.lease_name, manager.lease_namespace) == ("ray-operator-leader", None)
    assert (manager.namespaces, manager.qps) == ((), None)
    assert (manager.metrics_address, manager.probe_address) == (":8080", ":8082")
    assert options().settings({}) == Settings()
    assert run.controller_options(options(), Settings()) == ControllerOptions()


def test_the_arguments_of_kuberays_chart_are_honoured():
    given = options(
        f"--feature-gates={DEFAULT_GATES}",
        *("--watch-namespace", "a, b,a", "--log-stdout-encoder", "json", "--log-file-encoder", "console"),
        *("--enable-leader-election=true", "--enable-metrics=true", "--use-kubernetes-proxy"),
        *("--qps=100", "--burst=150", "--reconcile-concurrency=1"),
    )
    settings = given.settings({"RAYCLUSTER_DEFAULT_REQUEUE_SECONDS_ENV": "20"})
    manager, controller = run.manager_options(given), run.controller_options(given, settings)
    assert given.refusals({}) == []
    assert (manager.namespaces, manager.qps, manager.burst) == (("a", "b"), 100, 150)
    assert (controller.concurrency, controller.resync) == (1, 20)
    assert settings.enable_metrics and settings.use_kubernetes_proxy


@pytest.mark.parametrize(
    ("arguments", "field", "value"),
    [
        ("--enable-leader-election=false", "enable_leader_election", False),
        ("-enable-leader-election=0", "enable_leader_election", False),
        ("-enable-metrics -qps 5", "enable_metrics", True),
        ("--enable-metrics=T", "enable_metrics", True),
        ("--enable-metrics --enable-metrics=false", "enable_metrics", False),
        ("-health-probe-bind-address :1", "probe_addr", ":1"),
        ("-metrics-addr=0", "metrics_addr", "0"),
        ("--watch-namespace=", "watch_namespace", ()),
        ("--qps -1", "qps", None),
        ("--qps=0.5", "qps", 0.5),
        ("--burst=0", "burst", 200),
        ("--reconcile-concurrency=0", "reconcile_concurrency", None),
        ("--zap-devel", "log_level", logging.DEBUG),
        ("--zap-log-level=2", "log_level", logging.DEBUG),
        ("--zap-devel --zap-log-level=error", "log_level", logging.ERROR),
        ("--zap-encoder=console --zap-time-encoding=iso8601", "log_stdout_encoder", "console"),
        ("--zap-encoder=console --log-stdout-encoder=json", "log_stdout_encoder", "json"),
        ("--log-file-encoder= --forced-cluster-upgrade", "log_file_encoder", "json"),
    ],
)
def test_flags_are_read_as_go_reads_them(arguments, field, value):
    assert getattr(options(*arguments.split()), field) == value


def test_the_last_value_of_a_gate_counts():
    assert (
        options("--feature-gates=RayCronJob=true", "--feature-gates", "RayCronJob=false,").refusals({}) == []
    )


@pytest.mark.parametrize(
    ("given", "gate", "is_on"),
    [
        ("AllAlpha=true", "RayCronJob", True),
        ("AllAlpha=true", "KubernetesWAS", False),
        ("RayCronJob=false,AllAlpha=true", "RayCronJob", False),
        ("AllAlpha=false", "RayJobDeletionPolicy", True),
        ("AllBeta=false", "RayJobDeletionPolicy", False),
        ("AllBeta=false", "RayMultiHostIndexing", True),
        ("AllBeta=true", "RayCronJob", False),
    ],
)
def test_a_stage_sets_those_of_its_gates_that_are_not_named_and_can_be_set(given, gate, is_on):
    chosen = options(f"--feature-gates={given}")
    assert chosen.refusals({}) == []
    assert (gate in chosen.settings({}).gates) == is_on


def test_an_empty_last_argument_is_ignored_unless_it_is_a_value():
    assert options("") == options("--watch-namespace=a", "--watch-namespace", "") == Options()
    assert (
        options("--enable-metrics", "") == options("--enable-metrics=true", "") == options("-enable-metrics")
    )


def test_the_config_file_gives_every_setting_that_has_a_key(config):
    sidecar, variable = {"name": "logs", "image": "fluent-bit"}, {"name": "A", "value": "1"}
    given = options(
        config(
            metricsAddr=":1",
            probeAddr=":2",
            enableLeaderElection=False,
            leaderElectionNamespace="ops",
            watchNamespace="a,b",
            reconcileConcurrency=3,
            qps=4,
            burst=5,
            enableMetrics=True,
            useKubernetesProxy=True,
            logFile="/logs/operator.log",
            headSidecarContainers=[sidecar],
            workerSidecarContainers=[sidecar, sidecar],
            defaultContainerEnvs=[variable],
            defaultPodLabels={"team": "ml"},
            defaultPodAnnotations={"note": "x"},
        )
    )
    assert given == Options(
        metrics_addr=":1",
        probe_addr=":2",
        enable_leader_election=False,
        leader_election_namespace="ops",
        watch_namespace=("a", "b"),
        reconcile_concurrency=3,
        qps=4,
        burst=5,
        enable_metrics=True,
        use_kubernetes_proxy=True,
        log_file="/logs/operator.log",
        pod_defaults=PodDefaults(
            head_sidecars=(sidecar,),
            worker_sidecars=(sidecar, sidecar),
            env=(variable,),
            labels={"team": "ml"},
            annotations={"note": "x"},
        ),
    )
    assert given.settings({}).pod_defaults == given.pod_defaults


def test_empty_values_in_the_config_file_mean_the_defaults(config):
    assert options(config(metricsAddr="", qps=0, burst=0, defaultPodLabels=None)) == Options()


def test_the_config_file_replaces_flags_except_the_encoders_and_says_so(config):
    given = options(
        config(logFileEncoder="console"),
        "--watch-namespace=a",
        "--log-stdout-encoder=console",
        "--kubeconfig=k",
    )
    assert (given.watch_namespace, given.kubeconfig) == ((), "k")
    assert (given.log_stdout_encoder, given.log_file_encoder) == ("console", "json")
    [warning] = given.warnings
    assert "replaces the flags for watchNamespace;" in warning


def test_an_unknown_key_that_is_no_typo_gets_only_a_warning(config):
    [warning] = options(config(deleteRayJobAfterJobFinishes=True)).warnings
    assert "unknown key deleteRayJobAfterJobFinishes" in warning


@pytest.mark.parametrize(
    ("rest", "complaint"),
    [
        ("watchNamespace: a\nwatchNamespace: ''", "line 5: the key 'watchNamespace' is already on line 4"),
        ("---\nwatchNamespace: a", "a second YAML document"),
        ("watchNamespace: a\n---\n# The end.", None),
    ],
)
def test_no_part_of_a_config_file_is_dropped(tmp_path, rest, complaint):
    path = tmp_path / "config.yaml"
    path.write_text(f"---\napiVersion: config.ray.io/v1alpha1\nkind: Configuration\n{rest}\n")
    if complaint:
        with pytest.raises(FatalError, match=complaint):
            options(f"--config={path}")
    else:
        assert options(f"--config={path}").watch_namespace == ("a",)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"kind": "ConfigMap"}, "kind: Configuration"),
        ({"watchNamespaces": "a"}, "watchNamespaces is not a key; write watchNamespace,"),
        ({"watch-namespace": "a"}, "write watchNamespace,"),
        ({"namespace": "a"}, "write watchNamespace,"),
        ({"defaultContainerEnvs": [{"name": "A", "vaule": "1"}]}, r"Envs\[0\].vaule is not a key"),
        ({"defaultPodAnnotations": {"a b": ""}}, "defaultPodAnnotations"),
        ({"workerSidecarContainers": [{"name": "x"}]}, r"Containers\[0\].image: is required"),
        ({"burst": "many"}, "burst: must be a whole number"),
        ({"reconcileConcurrency": -1}, "reconcileConcurrency"),
        ({"watchNamespace": "A"}, "watchNamespace: 'A' is not the name of a namespace"),
        ({"nodeEventForwarder": True}, "nodeEventForwarder"),
        ({"defaultPodLabels": {"a": 1}}, "defaultPodLabels.*put it in quotes"),
        ({"defaultPodLabels": {"a": "b c"}}, r"defaultPodLabels\[a\]"),
        ({"headSidecarContainers": [{"image": "x"}]}, r"headSidecarContainers\[0\].name: is required"),
        (
            {"workerSidecarContainers": [{"name": "x", "resources": {"limits": {"cpu": "a"}}}]},
            "is not a quantity",
        ),
        ({"defaultContainerEnvs": [{"name": "A", "value": 1}]}, r"defaultContainerEnvs\[0\].value"),
    ],
)
def test_a_bad_config_file_is_refused_with_the_key(config, keys, complaint):
    with pytest.raises(FatalError, match=f"config.yaml: .*{complaint}"):
        options(config(**keys))


def test_a_batch_scheduler_is_chosen_by_a_flag_or_in_the_config_file(config):
    def chosen(argument):
        assert options(argument).refusals({}) == []
        return options(argument).settings({}).batch_scheduler

    assert chosen("--enable-batch-scheduler") == chosen(config(enableBatchScheduler=True)) == "volcano"
    assert chosen("--batch-scheduler=yunikorn") == chosen(config(batchScheduler="yunikorn")) == "yunikorn"
    assert "is not one of" in options(config(batchScheduler="Volcano")).refusals({})[0]


@pytest.mark.parametrize(
    ("flag", "key", "value", "other"),
    [
        ("default-auth-mode", "defaultAuthMode", "token", "disabled"),
        ("collector-image", "collectorImage", "example.com:5000/collector:1", "collector@sha256:00"),
    ],
)
def test_a_default_for_ray_pods_comes_from_the_file_or_else_from_its_flag(config, flag, key, value, other):
    def chosen(*arguments):
        return getattr(options(*arguments).settings({}), flag.replace("-", "_"))

    assert chosen(f"--{flag}={value}") == chosen(config(**{key: value})) == value
    assert chosen(f"--{flag}={value}", config()) == value
    assert chosen(f"--{flag}={value}", config(**{key: other})) == other
    assert chosen(f"--{flag}=") == chosen(config(**{key: ""})) == chosen()
    with pytest.raises(FatalError, match=f"--{flag}: 'a b' is not"):
        options(f"--{flag}=a b")
    with pytest.raises(FatalError, match="a b"):
        options(config(**{key: "a b"}))


@pytest.mark.parametrize(
    "gate", ["NodeLabelDelivery", "RayNodeEventForwarder", "GCSFaultToleranceActivePassiveHead"]
)
def test_an_alpha_gate_of_kuberay_1_8_stops_the_start_only_when_it_is_named_as_true(gate):
    with pytest.raises(FatalError, match=f"the feature gate {gate}=true is not supported; remove that"):
        run.main([f"--feature-gates={gate}=true"])
    assert gate not in options("--feature-gates=AllAlpha=true").settings({}).gates


def test_the_settings_of_those_gates_are_accepted_and_named_if_they_ask_for_something(config):
    off = {"enabled": False, "sources": None, "reasons": [], "types": ["Warning"]}
    assert options(config(nodeEventForwarder=off, allowedNodeLabels=[])) == Options()
    assert options("--enable-node-event-forwarder=false", "--allowed-node-labels=") == Options()
    by_file = options(config(nodeEventForwarder={"enabled": True}, allowedNodeLabels=["zone"]))
    filters = (f"--node-event-forwarder-{name}=a,b" for name in ("sources", "reasons", "types"))
    assert options("--enable-node-event-forwarder", "--allowed-node-labels=zone", *filters) == by_file
    assert by_file.refusals({}) == []
    assert [each.partition(" has no effect")[0] for each in by_file.warnings] == [
        "allowedNodeLabels",
        "nodeEventForwarder.enabled",
    ]
