# Every target does its own set-up, in .venv. Only test-gpu needs a GPU and a CUDA toolkit.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Where PYTHONDONTWRITEBYTECODE is set, an editable install would otherwise compile itself at every start.
COMPILE := $(BIN)/python -m compileall -q ikp_wb tui workbench disasm native
# One more than the cores, since the tests of the TUI and the browsers wait a good deal.
WORKERS ?= $(shell expr $$(nproc) + 1)
# tests/conftest.py makes the groups, and orders them.
SPREAD := -n $(WORKERS) --dist loadgroup --no-loadscope-reorder

.PHONY: demo test test-lowest lint test-gpu bench corpus fuzz schema

demo: .venv/.installed
	@$(BIN)/ikp-wb demo

test: .venv/.dev .venv/.nvcc .venv/.cupti
	@scripts/install_test_tools.sh
	@$(COMPILE)
	$(BIN)/pytest $(SPREAD)

# The tests again, in an environment that has each dependency at the lowest version that pyproject.toml allows.
test-lowest: .venv/.dev .venv/.nvcc .venv/.cupti
	$(PIP) uv
	$(BIN)/uv pip compile --quiet --no-deps --resolution lowest-direct --extra gpu --extra compile pyproject.toml \
		> .venv/lowest.txt
	$(PYTHON) -m venv --clear .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --override .venv/lowest.txt --editable '.[dev]'
	ln -s ../cupti .venv/lowest/cupti
	.venv/lowest/bin/pytest $(SPREAD) -m 'not newest'

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# NVBIT_PATH names an unpacked NVBit release, and FRAMEWORKS_PYTHON a Python with PyTorch, Transformers, JAX and CuPy.
test-gpu: export FRAMEWORKS_PYTHON ?= $(shell command -v $(PYTHON))
test-gpu: .venv/.dev
	$(BIN)/pytest tests/gpu
	$(BIN)/python -m benchmarks timing locality
	$(BIN)/python -m benchmarks.record_overhead
	$(BIN)/python -m benchmarks.replay_cost
	$(BIN)/python -m benchmarks.framework_overhead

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

# The older CUPTI releases that programs bring with them, for tests/native.
.venv/.cupti: | $(BIN)/python
	$(PIP) --upgrade --target .venv/cupti/12.5 $(foreach part,cupti runtime nvcc,nvidia-cuda-$(part)-cu12==12.5.82)
	$(PIP) --upgrade --target .venv/cupti/13.0 nvidia-cuda-cupti==13.0.85
	@touch $@
