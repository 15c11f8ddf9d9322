PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# A folder with the data that cannot ship, such as adnex.txt.
DATA_DIR ?=
# Text in the names of the installations to test.
ONLY ?=

.PHONY: verify test lint pages docs installs bench r

verify: $(VENV)/installed
	$(BIN)/rparity verify $(if $(DATA_DIR),--data-dir "$(DATA_DIR)")

# Hundreds of tests start Python, which would compile our code each time where PYTHONDONTWRITEBYTECODE is set.
test: $(VENV)/installed-test r
	$(BIN)/python -m compileall -q conformance pyimpl rbridge
	RPARITY_DATA_DIR="$(DATA_DIR)" $(BIN)/pytest -n auto --dist worksteal

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pages: $(VENV)/installed
	$(BIN)/python -m docs.case_pages

docs: $(VENV)/installed-docs
	$(BIN)/python -m docs.build

installs: $(VENV)/installed-test
	$(BIN)/pytest .ci/test_installs.py -k "$(ONLY)" -n auto --maxprocesses 5 --dist loadgroup

bench: $(VENV)/installed-bench r
	RPARITY_DATA_DIR="$(DATA_DIR)" $(BIN)/python -m benchmarks

r: $(VENV)/installed
	$(BIN)/rparity setup-r

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
