# Every target does its own set-up, in .venv. Only test-gpu needs a GPU and a CUDA toolkit.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Where PYTHONDONTWRITEBYTECODE is set, an editable install would otherwise compile itself at every start.
COMPILE := $(BIN)/python -m compileall -q ikp_wb tui workbench disasm native

.PHONY: demo test lint test-gpu bench corpus fuzz schema

demo: .venv/.installed
	@$(BIN)/ikp-wb demo

test: .venv/.dev .venv/.nvcc
	@scripts/install_test_tools.sh
	@$(COMPILE)
	$(BIN)/pytest -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# NVBIT_PATH names an unpacked NVBit release.
test-gpu: .venv/.dev
	$(BIN)/pytest tests/gpu
	$(BIN)/python -m benchmarks timing
	$(BIN)/python -m benchmarks.record_overhead

bench: .venv/.dev .venv/.nvcc
	@$(COMPILE)
	$(BIN)/python -m benchmarks

corpus: .venv/.dev
	$(BIN)/pytest tests/corpus

fuzz: .venv/.dev .venv/.nvcc
	$(PIP) atheris
	$(BIN)/python -m tests.fuzz

schema: .venv/.installed
	$(BIN)/python -m ikp_wb.workbench.reports.json.schema > docs/analyze.schema.json

$(BIN)/python:
	@$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	@echo "Installing ikp-wb into .venv" >&2
	@$(PIP) --editable . >&2
	@$(COMPILE) >&2
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(PIP) --editable '.[dev]'
	@touch $@ .venv/.installed

# In a folder of its own, so that its headers and libraries stay apart from the newer wheels that ikp-wb runs with.
# This nvcc links from lib64, which its wheels call lib.
.venv/.nvcc: tests/nvcc-requirements.txt | $(BIN)/python
	command -v nvcc >/dev/null || \
		{ $(PIP) --upgrade --target .venv/nvcc --requirement $< && ln -sfn lib .venv/nvcc/nvidia/cu13/lib64; }
	@touch $@
