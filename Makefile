PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint chaos kafka peers

install: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "error: Python 3.11 or later is needed; name one with PYTHON=")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[train,dev]"
	touch $@

demo: install
	@PATH="$(CURDIR)/$(BIN):$$PATH" bash deploy/demo.sh

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: install
	$(BIN)/pytest -m chaos --capture no tests/chaos

kafka:
	@$(PYTHON) deploy/kafka/broker.py

peers: install
	$(BIN)/pip install --editable ".[train,dev,peers]"
