PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LUNA ?= .venv-luna
FLOOR ?= .venv-floor
NEWEST ?= .venv-newest
FRAMEWORKS ?= .venv-frameworks
ON_CUDA := $(or $(CUDA_PYTHON),$(FRAMEWORKS)/bin/python)
MAMBA ?= micromamba
SHIPPED := pyproject.toml $(shell find jupyter-config -type f -not -name '*.pyc')

.PHONY: demo rules test test-long outcomes bench lint luna test-luna test-floor test-newest test-frameworks test-cuda record-cuda

demo: $(VENV)/.demo
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/jupyter lab $(if $(filter 0,$(shell id -u)),--allow-root) $(LAB_ARGS) notebooks/tour.ipynb

test: $(VENV)/.dev
	$(BIN)/python -m compileall -q src # every kernel imports the rules, also where Python writes no bytecode
	$(BIN)/python -m pytest -n 2 --dist loadgroup -m "not long" $(TEST_ARGS)

# Whole notebooks and trainings, which would take `make test` past ten minutes.
test-long: $(VENV)/.dev
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m pytest -n 2 --dist loadgroup -m long $(TEST_ARGS)

outcomes:
	$(MAKE) test TEST_ARGS=--record

bench: $(VENV)/.bench
	$(BIN)/python -m compileall -q src
	$(BIN)/python benchmarks/speed.py $(BENCH_ARGS)

rules: $(VENV)/.dev
	$(BIN)/python docs/list_rules.py

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# notebooks/luna.ipynb fails only on an old stack: Python 3.9, torch 1.13.1 and NumPy 1.24 (1.6 GB).
luna: $(VENV)/.demo $(LUNA)/.ready
	$(LUNA)/bin/python -m ipykernel install --sys-prefix --name python3 --display-name "Python 3.9, torch 1.13"
	PATH="$(abspath $(LUNA))/bin:$$PATH" JUPYTER_PATH="$(abspath $(LUNA))/share/jupyter" $(BIN)/jupyter lab $(if $(filter 0,$(shell id -u)),--allow-root) $(LAB_ARGS) notebooks/luna.ipynb

test-luna: $(VENV)/.dev $(LUNA)/.ready
	TRAINWATCH_LUNA_PYTHON="$(abspath $(LUNA))/bin/python" $(BIN)/python -m pytest tests/versions/test_luna.py $(TEST_ARGS)

$(LUNA)/bin/python $(FLOOR)/bin/python:
	$(MAMBA) create --yes --quiet --prefix "$(abspath $(@D)/..)" --channel conda-forge python=3.9 'pytorch=1.13.1=cpu*' numpy=1.24 pip

$(LUNA)/.ready: $(SHIPPED) | $(LUNA)/bin/python
	$(LUNA)/bin/python -m pip install --quiet 'numpy==1.24.*' tensorboard --editable .
	touch $@

# The kernel tests on the oldest versions that trainwatch supports, and on the newest Python that torch has a build for.
STACK_TESTS := --sample tests/ui tests/click tests/trial tests/memory tests/workers tests/rules tests/watch tests/forecast/test_magic.py \
	tests/forecast/test_apps.py tests/forecast/test_training_cells.py tests/forecast/test_ways.py \
	tests/integrations/test_magics.py tests/integrations/test_compile.py
STACK_PACKAGES := hypothesis matplotlib opencv-python-headless pandas pillow pytest pytest-xdist rich scikit-learn --editable .

test-floor: $(FLOOR)/.ready
test-newest: $(NEWEST)/.ready
test-floor test-newest:
	$(<D)/bin/python -m compileall -q src
	$(<D)/bin/python -m pytest -n 2 -rfEs $(STACK_TESTS) $(TEST_ARGS)

test-frameworks: $(FRAMEWORKS)/.ready
	$(<D)/bin/python -m pytest -n 2 --dist loadfile tests/integrations $(TEST_ARGS)

# These need an NVIDIA GPU that nothing else uses, and take 1 GiB of it. `CUDA_PYTHON` has a CUDA build of torch.
test-cuda: $(if $(CUDA_PYTHON),,$(FRAMEWORKS)/.ready)
	$(ON_CUDA) -c 'import torch; torch.cuda.init()' # without a GPU the tests would skip and pass
	$(ON_CUDA) -m pytest tests/cuda $(TEST_ARGS)

record-cuda: $(if $(CUDA_PYTHON),,$(FRAMEWORKS)/.ready)
	$(ON_CUDA) tests/cuda/record.py
	rm -f tests/cuda/recorded/peaks.jsonl
	$(ON_CUDA) benchmarks/forecast.py tests/cuda/workloads.py tests/cuda/recorded/peaks.jsonl --device cuda --record 16 64
	$(ON_CUDA) -m pytest tests/cuda --ignore tests/cuda/test_replay.py --record $(TEST_ARGS)

$(FLOOR)/.ready: $(SHIPPED) | $(FLOOR)/bin/python
	$(FLOOR)/bin/python -m pip install --quiet 'ipython==7.34.*' 'ipykernel==6.17.*' 'ipywidgets==7.7.*' \
		'numpy==1.24.*' 'pandas==1.5.*' 'scikit-learn==1.2.*' $(STACK_PACKAGES)
	touch $@

$(NEWEST)/bin/python:
	$(MAMBA) create --yes --quiet --prefix "$(abspath $(NEWEST))" --channel conda-forge python=3.14 'pytorch=*=cpu*' pip

$(NEWEST)/.ready: $(SHIPPED) | $(NEWEST)/bin/python
	$(NEWEST)/bin/python -m pip install --quiet $(STACK_PACKAGES)
	touch $@

$(FRAMEWORKS)/.ready: $(SHIPPED)
	$(PYTHON) -m venv $(FRAMEWORKS)
	$(FRAMEWORKS)/bin/python -m pip install --quiet torch==2.14.1 torchvision==0.29.1 --editable ".[frameworks]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# An editable install copies jupyter-config/, so a change there installs again.
$(VENV)/.demo $(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: $(SHIPPED) | $(BIN)/python
	$(BIN)/python -m pip install --quiet torch==2.13.0
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
