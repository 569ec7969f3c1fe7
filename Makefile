PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv
INSTALLED := .venv/.installed
AIRFLOW := .venv-airflow/.installed
TRAINERS := .venv-trainers/.installed
EXTRAS := dask,s3,dev
FOLDERS := runners pipeline transforms stages sinks sources augment records core
TYPED := build/typed/augbeam

.PHONY: install demo test quick test-trainers lint airflow constraints clean

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/augbeam demo

# Airflow's tests are skipped until `make airflow` has built its environment.
test: lint
	$(BIN)/pytest --numprocesses auto --dist worksteal

# For the loop between an edit and the next: under a minute.
quick: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --dist worksteal -m "not slow"

# Real PyTorch and Ultralytics, in an environment of their own (about 6 GB) that has no TensorFlow or Beam.
test-trainers: $(INSTALLED) $(TRAINERS)
	$(BIN)/pytest tests/trainers

# mypy cannot follow setup.py's package_dir, so it reads the package through a folder of links.
lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	@mkdir -p $(TYPED) && find -L $(TYPED) -maxdepth 1 -type l -exec rm {} +
	@for source in api/*.py api/train $(FOLDERS); do \
		[ -L $(TYPED)/$${source##*/} ] || ln -s ../../../$$source $(TYPED)/; done
	$(BIN)/mypy -p augbeam

airflow: $(AIRFLOW)

# Moves every pin to the newest release that setup.py allows.
constraints: COMPILE = $(UV) pip compile --quiet --upgrade --no-header --no-annotate --python-version 3.11 --universal
constraints: | $(UV)
	$(COMPILE) setup.py $(addprefix --extra ,dask s3 dev) --excludes requirements/excluded.txt -o requirements/constraints.txt
	$(COMPILE) requirements/airflow.in -o requirements/airflow.txt

clean:
	rm -rf .venv .venv-airflow .venv-trainers build dist augbeam.egg-info .mypy_cache .pytest_cache .ruff_cache .hypothesis

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14) and "augbeam needs Python 3.11, 3.12 or 3.13, as tfx-bsl does. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check 'uv>=0.14'

$(INSTALLED): setup.py requirements/constraints.txt requirements/excluded.txt | $(UV)
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[$(EXTRAS)]' \
		--constraints requirements/constraints.txt --excludes requirements/excluded.txt
	$(BIN)/python -m compileall -q api $(FOLDERS)
	@touch $@

$(AIRFLOW): requirements/airflow.txt | $(UV)
	$(UV) venv --quiet --clear --python $(BIN)/python .venv-airflow
	$(UV) pip install --quiet --python .venv-airflow/bin/python --requirements requirements/airflow.txt
	@touch $@

$(TRAINERS): setup.py requirements/trainers.in requirements/reading.txt | $(UV)
	$(UV) venv --quiet --clear --python $(BIN)/python .venv-trainers
	$(UV) pip install --quiet --python .venv-trainers/bin/python --requirements requirements/trainers.in \
		--excludes requirements/excluded.txt
	$(UV) pip install --quiet --python .venv-trainers/bin/python --no-deps --editable . imgaug==0.4.0
	@touch $@
