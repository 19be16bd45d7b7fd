# Each target sets up .venv itself. Needs Python 3.10 or later, with its venv module.
PYTHON ?= python3
TORCH ?= torch==2.13.0
PYTEST_ARGS ?= -n auto --maxprocesses 4 --dist loadfile

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet

ifeq ($(wildcard $(addsuffix /rclpy,$(subst :, ,$(PYTHONPATH)))),)
# No ROS is sourced: rclpy and OpenCV come from PyPI.
ROBOT := -e '.[standalone,ros]'
else
# ROS is sourced: use its rclpy, and keep the NumPy that it was built with.
VENV_FLAGS := --system-site-packages
INSTALL += numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__)')
ROBOT := -e . scikit-image
endif

.PHONY: demo test lint setup

demo: .venv/robot.done
	$(BIN)/stereo-depth demo --out out/demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest $(PYTEST_ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

setup: .venv/development.done

# Ubuntu 22.04's pip lets the system's packages into builds, and those of TensorRT and training then fail.
.venv/robot.done: setup.py package.xml
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(INSTALL) 'pip>=23'
	$(INSTALL) $(ROBOT)
	touch $@

.venv/development.done: .venv/robot.done training/pyproject.toml requirements-dev.txt
	$(INSTALL) $(TORCH) -e '.[test]' -e training -r requirements-dev.txt
	touch $@
