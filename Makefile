PYTHON ?= python3
ARGS ?=
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile

.PHONY: run test soak bench

run: .venv/has-motir
	$(BIN)/motir dev examples/quickstart.py $(ARGS)

# pyenv's shims fail for versions that are not active, so the versions themselves go on the path.
test: .venv/has-tox
	for bin in "$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/3.1[123]*/bin; do PATH="$$PATH:$$bin"; done; \
	UV_PYTHON_DOWNLOADS=never $(BIN)/tox $(ARGS)

soak: .venv/has-motir
	$(BIN)/python -m soak $(ARGS)

bench: .venv/has-benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

.venv/has-pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("motir needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@touch $@

.venv/has-motir: setup.cfg .venv/has-pip
	$(INSTALL) --editable '.[embedded,web]'
	@touch $@

.venv/has-tox: .venv/has-pip
	$(INSTALL) 'tox>=4.11' tox-uv
	@touch $@

.venv/has-benchmarks: benchmarks/requirements.txt .venv/has-motir
	$(INSTALL) --requirement $<
	@touch $@
