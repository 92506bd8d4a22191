PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lab

demo: $(INSTALLED)
	@mkdir -p runs
	$(BIN)/papermill notebooks/ablation.ipynb runs/demo.ipynb --no-progress-bar -p dataset apidocs -p steps 30

test: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --dist worksteal --maxprocesses 4

lab: $(INSTALLED)
	$(BIN)/jupyter lab notebooks/quickstart.ipynb --ServerApp.root_dir=. $(LAB_OPTIONS)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Overtone needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[notebooks,dev]'
	@touch $@
