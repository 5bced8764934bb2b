PYTHON ?= python3
CORES ?= all
UV := .tools/bin/uv
READY := .venv/.ready
LOWEST := .venv-lowest
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: all quick docs evidence test pytest test-slow test-lowest test-slurm lint schema install

all: $(READY)
	.venv/bin/snakemake --cores $(CORES)

quick: $(READY)
	@echo "The keys in workflow/configs/quick.yaml override those in config.yaml."
	.venv/bin/snakemake --cores $(CORES) --configfile workflow/configs/quick.yaml

docs: $(READY)
	.venv/bin/mkdocs build --strict

# Every table of docs/evidence/, afresh. It takes hours, and the timings want an idle machine.
evidence: $(READY)
	python benchmarks/pipeline.py
	$(UV) run --no-sync --compile-bytecode --with optbinning python benchmarks/speed.py
	snakemake --cores $(CORES) coverage money real_logs mammograms
	for name in training_rules skill lender_columns offset_intervals offset_folds; \
	    do python benchmarks/$$name.py || exit; done
	python benchmarks/real_audits.py "$$SELECTIVE_LABELS_DATA"
	python benchmarks/live_extracts.py "$$SELECTIVE_LABELS_DATA"
	python docs/build_evidence.py

test: $(READY)
	$(MAKE) --jobs 2 --keep-going lint pytest

pytest: $(READY)
	.venv/bin/pytest -n 2 --dist loadfile

test-slow: $(READY)
	.venv/bin/pytest -n 2 -m slow

# The slurm extra is left out, because its own floors would lift those of numpy and pandas.
test-lowest: | $(UV)
	$(UV) venv --clear --python $(PYTHON) $(LOWEST)
	$(UV) pip install --python $(LOWEST) --resolution lowest-direct --editable ".[umpires]"
	$(UV) pip install --python $(LOWEST) duckdb hatchling hypothesis pytest statsmodels
	PATH="$(CURDIR)/$(LOWEST)/bin:$$PATH" pytest

test-slurm: $(READY)
	.venv/bin/pytest -m slurm

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache
	.venv/bin/snakefmt --check Snakefile workflow/rules
	.venv/bin/snakemake --lint
	.venv/bin/mkdocs build --strict --quiet

schema: $(READY)
	.venv/bin/python -m selective_labels.studies.schema > workflow/schemas/config.schema.json

install: $(READY)

$(READY): pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --all-extras --compile-bytecode --python $(PYTHON)
	touch $@

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
