PYTHON ?= python3
BIN = .venv/bin
ARGS ?=

.PHONY: run test lint models gpu-check

run: .venv/installed  ## the main job; ARGS="data=siftflow_natural data.root=DIR" for real photos
	$(BIN)/python -m scenecov.train +experiment=cov_svm $(ARGS)

test: .venv/developing
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

models: model-fast model-accurate  ## DATA=DIR holds siftflow/, msrc21/ and cocostuff/

model-%: .venv/installed
	out="outputs/ship_$*-$$(date +%Y%m%d-%H%M%S)" && \
	$(BIN)/python -m scenecov.train +experiment=ship_$* "data.root=$(DATA)" "output_dir=$$out" $(ARGS) && \
	cp "$$out"/model/* scenecov/shipped/$*/

gpu-check: .venv/developing  ## everything that needs an NVIDIA GPU
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'torch sees no CUDA GPU'"
	$(BIN)/python -m pytest
	$(BIN)/python -m scenecov.train +experiment=cov_svm device=cuda search.backend=faiss
	$(BIN)/python -m scenecov.benchmark full=true device=cuda

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e .
	touch $@

.venv/developing: .venv/installed
	$(BIN)/python -m pip install -e ".[dev,gpu,ray]"
	touch $@
