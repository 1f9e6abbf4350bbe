PYTHON ?= python3

.PHONY: demo test lint clean

demo: .venv-demo/installed
	.venv-demo/bin/fewlabels demo

test: .venv/installed
	OMP_NUM_THREADS=1 .venv/bin/pytest -n auto

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

clean:
	rm -rf .venv .venv-demo

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

# `make test TORCH=torch` also installs PyTorch, so that its tests run and are not skipped.
comma := ,
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --no-compile $(TORCH) --editable '.[test,lint$(if $(TORCH),$(comma)torch)]'
	touch $@
