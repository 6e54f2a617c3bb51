PYTHON ?= python3
BIN = .venv/bin
ARGS ?=
PIP_ARGS ?=
MODELS ?= accurate fast

.PHONY: run test lint models gpu-check

run: .venv/installed  ## the main job; ARGS="data=siftflow_natural data.root=DIR" for real photos
	$(BIN)/python -m scenecov.train +experiment=cov_svm $(ARGS)

test: .venv/developing  ## in two processes, whose idle threads sleep, so that they do not starve each other
	OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 \
		$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

models: .venv/installed  ## DATA=DIR holds siftflow/, msrc21/ and cocostuff/
	out="outputs/ship-$$(date +%Y%m%d-%H%M%S)" && \
	$(BIN)/python -m scenecov.train +experiment=ship_teacher "data.root=$(DATA)" "output_dir=$$out/teacher" $(ARGS) && \
	for name in $(MODELS); do \
		$(BIN)/python -m scenecov.train +experiment=ship_$$name "data.root=$(DATA)" "teacher=$$out/teacher" \
			"output_dir=$$out/$$name" $(ARGS) && \
		cp "$$out/$$name"/model/config.json "$$out/$$name"/model/model.safetensors scenecov/shipped/$$name/ || exit 1; \
	done

model-open: .venv/installed  ## after any change to accurate, whose weights it holds
	$(BIN)/python benchmarks/fit_open.py "$(DATA)" outputs/open
	cp outputs/open/config.json outputs/open/model.safetensors scenecov/shipped/open/

model-%:
	$(MAKE) models MODELS=$*

gpu-check: .venv/developing  ## everything that needs an NVIDIA GPU
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'torch sees no CUDA GPU'"
	$(BIN)/python -m pytest
	$(BIN)/python -m scenecov.train +experiment=cov_svm device=cuda search.backend=faiss
	$(BIN)/python -m scenecov.train +experiment=cov_svm device=cuda stacked=true cuda_graph=false $(ARGS)
	$(BIN)/python -m scenecov.train +experiment=cov_svm device=cuda stacked=true $(ARGS)
	$(BIN)/python -m scenecov.train +experiment=cov_accurate device=cuda stacked=true $(ARGS)
	$(BIN)/python -m scenecov.benchmark full=true device=cuda

.venv/developing: EXTRAS = [dev,gpu,ray]
.venv/installed .venv/developing: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install $(PIP_ARGS) -e ".$(EXTRAS)"
	touch .venv/installed $@
