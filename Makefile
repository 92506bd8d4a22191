PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint compile-umap lab report reports

demo: $(INSTALLED)
	@mkdir -p runs
	$(BIN)/papermill notebooks/ablation.ipynb runs/demo.ipynb --no-progress-bar -p dataset apidocs -p steps 30

test: $(INSTALLED)
	$(MAKE) --jobs 2 lint compile-umap
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --dist worksteal --maxprocesses 4

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

# Once and beside the linters, or every test process would do it.
compile-umap: $(INSTALLED)
	$(BIN)/python -c 'import numpy, overtone; overtone.project(numpy.eye(20))'

# Hours. `make reports STUDIES=--missing` runs only what has no results yet.
reports: $(INSTALLED)
	set -f; $(BIN)/overtone reports $(STUDIES)

report: $(INSTALLED)
	@mkdir -p runs
	$(BIN)/papermill notebooks/report.ipynb runs/report.ipynb --no-progress-bar

lab: $(INSTALLED)
	$(BIN)/jupyter lab notebooks/quickstart.ipynb --ServerApp.root_dir=. $(LAB_OPTIONS)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Overtone needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --no-compile --constraint constraints.txt --editable '.[notebooks,dev]'
	@touch $@
