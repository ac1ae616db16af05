# Every target builds .conda/ first if it is missing or out of date. See docs/install.md.

# The file that .conda/ was last built from, so that a CUDA environment stays one.
ENVIRONMENT ?= $(or $(notdir $(wildcard .conda/*.yml)),environment.yml)
BOOTSTRAPPED := .bootstrap/conda/bin/micromamba
CONDA ?= $(firstword $(shell command -v micromamba || command -v mamba || command -v conda) $(BOOTSTRAPPED))
PYTHON := .conda/bin/python

# Packages in the user's home must not stand in for the environment's.
export PYTHONNOUSERSITE := 1
export ORT_DISABLE_TELEMETRY := 1

.PHONY: env test lint demo bench

env: .conda/installed

test: env
	$(PYTHON) -m pytest $(ARGS)

lint: env
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	.conda/bin/lint-imports --no-cache
	$(PYTHON) tools/check_page.py

demo: env
	.conda/bin/skinseg demo --out output/demo

bench: .peers/installed
	.peers/bin/python -m benchmarks $(ARGS)

# The peers get an environment of their own, on the same PyTorch. OpenVINO works without its telemetry.
.peers/installed: benchmarks/requirements.txt | env
	$(PYTHON) -m venv --system-site-packages .peers
	.peers/bin/python -m pip install --quiet --no-warn-conflicts --requirement $<
	.peers/bin/python -m pip uninstall --quiet --yes openvino-telemetry
	touch $@

# Detectron2 pins an old black, which it never uses, and pip would report that as a conflict.
.conda/installed: .conda/$(notdir $(ENVIRONMENT)) pyproject.toml setup.py
	$(PYTHON) -m pip install --quiet --no-warn-conflicts --editable ".[train,dev]"
	touch $@

.conda/$(notdir $(ENVIRONMENT)): $(ENVIRONMENT) | $(filter $(BOOTSTRAPPED),$(CONDA))
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
		$(CONDA) env $(if $(wildcard .conda/conda-meta/history),update,create) --prefix "$(CURDIR)/.conda" --file $<
	rm -f .conda/*.yml
	cp $< $@

$(BOOTSTRAPPED):
	python3 -m venv .bootstrap
	.bootstrap/bin/python -m pip install --quiet py-rattler
	.bootstrap/bin/python tools/get_micromamba.py .bootstrap/conda
