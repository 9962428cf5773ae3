PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/.installed
PYTEST := $(BIN)/pytest
# Tests mostly wait for other processes, so there are more workers than a small machine has cores.
JOBS ?= 4
test test-long: JOBS = 6
test: MARKS = not other_crds and not long
test-long: MARKS = other_crds or long
# On one thread each, etcd and the API server need a third less processor time for the same requests.
ONE_THREAD = GOMAXPROCS=1
# Makes a value one shell word.
quote = '$(subst ','\'',$(1))'

.DEFAULT_GOAL := help
.PHONY: help test test-long test-install faults soak bench e2e e2e-down demo demo-down image chart deploy undeploy manifests lint docs format crds lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(VENV): requirements/dev.txt pyproject.toml
	@echo 'Installing the Python packages into .venv' >&2
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON")'
	@test -x $(BIN)/uv || $(PYTHON) -m venv .venv || \
		{ rm -rf .venv; echo 'Python cannot make a virtual environment: on Debian, install python3-venv' >&2; exit 1; }
	@test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet "$$(grep -o '^uv==[^ ]*' $<)"
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --require-hashes -r $<
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --build-constraint requirements/build.txt --no-deps --editable .
	@touch $@

test: ## Run the unit tests and those on a real API server (no Docker, no root) [KUBERNETES=1.25]
test-long: ## Run those that `make test` leaves out: other CRDs, sweeps, random runs and real timers
test test-long: $(VENV)
	@$(BIN)/python -m hack.tools kubectl kube-apiserver jq helm >/dev/null
	$(ONE_THREAD) $(PYTEST) -n $(JOBS) --dist loadgroup -m '$(MARKS)' $(ARGS)

test-install: $(VENV) ## Test make deploy, the chart and the wheel on a real API server
	$(PYTEST) -n $(JOBS) --dist worksteal tests/install $(ARGS)

faults: $(VENV) ## Run the fault-injection tests
	$(PYTEST) -n $(JOBS) --dist worksteal tests/faults $(ARGS)

soak: $(VENV) ## Mix random edits and faults for SOAK_SECONDS (1800)
	SOAK_SECONDS=$${SOAK_SECONDS:-1800} $(PYTEST) --timeout 0 tests/faults/test_random_run.py tests/faults/test_endurance.py $(ARGS)

bench: $(VENV) ## Measure the operator against a bare client (ARGS=--help)
	$(BIN)/python -m hack.bench $(ARGS)

e2e: $(VENV) ## Run the tests on real Ray [RAY=2.61.0] [NODES=3] [CLUSTER=kind|local|KUBECONFIG_FILE] [KEEP=1]
	$(PYTEST) -o testpaths=tests/e2e --verbose $(ARGS)

e2e-down: $(VENV) ## Remove the cluster that `make e2e KEEP=1` left
	$(BIN)/python -m hack.clusters e2e

demo: $(VENV) ## Start a cluster with the operator and Jaeger, call a RayService and run a RayJob
	@$(BIN)/python -m hack.demo up

demo-down: $(VENV) ## Remove all that the demo started
	@$(BIN)/python -m hack.demo down

image: $(VENV) ## Build the operator's image [IMG=] [BASE_IMAGE=] [PLATFORM=linux/amd64]
	@$(BIN)/python -m hack.image --platform=$(call quote,$(PLATFORM)) $(if $(IMG),$(call quote,$(IMG)))

chart: $(VENV) ## Package the Helm chart into dist/, with IMG as its default image
	@$(BIN)/python -m hack.chart $(call quote,$(IMG))

# NAME=value for each variable that is set, even to nothing. Those of the command line show a misspelt name.
DEPLOYMENT_VARIABLES = IMG NAMESPACE WATCH GATES SCHEDULER WEBHOOKS OPENSHIFT JAEGER KUBERNETES_PROXY KEEP_CRDS
is_given = $(or $(filter command,$(origin $(1))),$(filter $(1),$(DEPLOYMENT_VARIABLES)))
DEPLOYMENT = $(foreach name,$(sort $(.VARIABLES)),$(if $(call is_given,$(name)),$(call quote,$(name)=$($(name)))))

deploy: $(VENV) ## Install the operator in the current context [IMG=] [NAMESPACE=] [WATCH=a,b] [GATES=A,B] [SCHEDULER=] [WEBHOOKS=1] [JAEGER=1] [KUBERNETES_PROXY=1] [KEEP_CRDS=1]
	@$(BIN)/python -m hack.deploy apply $(DEPLOYMENT)

undeploy: $(VENV) ## Remove the operator, but not its namespace, the CRDs or any Ray cluster [NAMESPACE=]
	@$(BIN)/python -m hack.deploy remove $(DEPLOYMENT)

manifests: $(VENV) ## Print what `make deploy` would apply [OPENSHIFT=1]
	@$(BIN)/python -m hack.deploy print $(DEPLOYMENT)

lint: $(VENV) docs ## Check style, types, the generated files, the manual and the GitHub workflows
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m hack.crdgen --check
	$(BIN)/python -m hack.api_reference --check
	"$$($(BIN)/python -m hack.tools actionlint)" .github/workflows/*.yaml

docs: $(VENV) ## Build the manual as a site, into dist/manual
	$(BIN)/mkdocs build --strict

format: $(VENV) ## Format the code and fix what ruff can
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

crds: $(VENV) ## Generate config/crd and docs/api.md from the types in api/
	$(BIN)/python -m hack.crdgen
	$(BIN)/python -m hack.api_reference

COMPILE = $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

lock: ## Update requirements/ from pyproject.toml (ARGS=--upgrade for newer versions)
	@test -x $(BIN)/uv || $(MAKE) $(VENV)
	$(COMPILE) pyproject.toml -o requirements/runtime.txt $(ARGS)
	$(COMPILE) pyproject.toml --group dev -c requirements/runtime.txt -o requirements/dev.txt $(ARGS)
	$(COMPILE) --group build -o requirements/build.txt $(ARGS)
