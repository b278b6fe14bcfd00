# `make demo` and `make test` each set up their own virtual environment on first use.
PYTHON ?= python3
DEMO = .venv/bin
TEST = .venv-test/bin
INSTALL = -m pip install --quiet --constraint constraints.txt --editable

export AWS_EC2_METADATA_DISABLED = true
export NO_GCE_CHECK = true
export ORT_DISABLE_TELEMETRY = 1

.PHONY: demo test lint wheel-check benchmarks reference chromium

demo: .venv/installed
	$(DEMO)/atlaspress demo $(ARGS)

test: .venv-test/installed chromium node_modules/installed
	$(TEST)/python -m pytest $(ARGS)

lint: .venv-test/installed node_modules/installed
	$(TEST)/ruff check .
	$(TEST)/ruff format --check .
	$(TEST)/mypy
	$(TEST)/lint-imports
	npm run --silent check

# Installs the wheel, with no extras, outside the checkout, and runs the demo from it.
wheel-check: .venv-test/installed
	PYTHON=$(PYTHON) bash .ci/check-wheel

benchmarks: .venv-test/installed chromium
	$(TEST)/python $(INSTALL) ".[benchmark]"
	$(TEST)/python -m benchmarks $(ARGS)

# Rewrites the reference pages that are made from the code.
reference: .venv-test/installed
	$(TEST)/python -m docs.reference

chromium: .venv-test/installed
	@bash .ci/find-chromium $(TEST)/python

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@echo "Installing Atlaspress; the first time takes a few minutes."
	$(DEMO)/python $(INSTALL) .
	@touch $@

.venv-test/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-test
	@echo "Installing Atlaspress with every extra; the first time takes several minutes."
	$(TEST)/python $(INSTALL) ".[test]"
	@touch $@

# Node is for the linters and the accessibility test alone; without it that test is skipped.
node_modules/installed: package.json package-lock.json
	@if command -v npm >/dev/null; then npm ci --no-audit --no-fund && touch $@; fi
