PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/.installed
PYTEST := $(BIN)/pytest
# Tests mostly wait for other processes, so there are more workers than a small machine has cores.
JOBS ?= 4

.DEFAULT_GOAL := help
.PHONY: help test faults soak bench lint format crds lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(VENV): requirements/dev.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON")'
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet "$$(grep -o '^uv==[^ ]*' $<)"
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --require-hashes -r $<
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	@touch $@

test: $(VENV) ## Run the unit tests and those on a real API server (no Docker, no root)
	@$(BIN)/python -m hack.tools kubectl kube-apiserver promtool >/dev/null
	$(PYTEST) -n $(JOBS) --dist worksteal $(ARGS)

faults: $(VENV) ## Run the fault-injection tests
	$(PYTEST) -n $(JOBS) --dist worksteal tests/faults $(ARGS)

soak: $(VENV) ## Mix random edits and faults for SOAK_SECONDS (1800)
	SOAK_SECONDS=$${SOAK_SECONDS:-1800} $(PYTEST) --timeout 0 tests/faults/test_random_run.py $(ARGS)

bench: $(VENV) ## Measure the operator against a bare client (ARGS=--help)
	$(BIN)/python -m hack.bench $(ARGS)

lint: $(VENV) ## Check style, types, the generated CRDs and the GitHub workflow
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m hack.crdgen --check
	"$$($(BIN)/python -m hack.tools actionlint)" .github/workflows/*.yaml

format: $(VENV) ## Format the code and fix what ruff can
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

crds: $(VENV) ## Generate config/crd from the types in api/
	$(BIN)/python -m hack.crdgen

COMPILE = $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

lock: ## Update requirements/ from pyproject.toml (ARGS=--upgrade for newer versions)
	@test -x $(BIN)/uv || $(MAKE) $(VENV)
	$(COMPILE) pyproject.toml -o requirements/runtime.txt $(ARGS)
	$(COMPILE) pyproject.toml --group dev -c requirements/runtime.txt -o requirements/dev.txt $(ARGS)
