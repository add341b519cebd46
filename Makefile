PYTHON ?= python3
VENV ?= .venv
DATA ?= $(TALLYBAYES_DATA)
BIN := $(VENV)/bin
# These two variables slow the BLAS that the peers use.
BENCH := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python
BENCH_FLAGS := $(if $(DATA),--data "$(DATA)") $(if $(WRITE),--write)

.PHONY: demo test test-quick lint docs bench bench-compare bench-scale bench-accuracy bench-serve

demo: $(VENV)/.installed
	mkdir -p build
	$(BIN)/tallybayes train examples/penguins.csv --label species -o build/penguins.tb
	$(BIN)/tallybayes evaluate examples/penguins.csv --label species
	$(BIN)/tallybayes explain build/penguins.tb examples/penguins.csv --row 297

test: $(VENV)/.developing
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

test-quick: $(VENV)/.developing
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile -m "not slow"

docs: $(VENV)/.developing
	$(BIN)/mkdocs build --strict

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.benchmarking
	$(BENCH) benchmarks/speed.py $(BENCH_FLAGS)
	$(BENCH) benchmarks/tuning.py $(BENCH_FLAGS)
	$(BENCH) benchmarks/tuned_tables.py $(BENCH_FLAGS)
	$(BENCH) benchmarks/tuned_text.py $(BENCH_FLAGS)
	$(BENCH) benchmarks/vectors.py $(BENCH_FLAGS)
	$(BENCH) benchmarks/dropins.py $(BENCH_FLAGS)
	$(BENCH) benchmarks/online.py $(BENCH_FLAGS)
	$(BENCH) benchmarks/decisions.py $(BENCH_FLAGS)

bench-compare: $(VENV)/.installed
	$(if $(BASE),,$(error Name the commit to compare with: make bench-compare BASE=commit))
	$(BENCH) benchmarks/compare.py "$(BASE)" $(PATHS) $(if $(ROUNDS),--rounds $(ROUNDS))

bench-scale: $(VENV)/.benchmarking
	$(BENCH) benchmarks/streaming.py $(BENCH_FLAGS)
	$(BENCH) benchmarks/cluster.py $(BENCH_FLAGS)

bench-accuracy: $(VENV)/.benchmarking $(VENV)/.encoding
	$(if $(CATBOOST),$(BIN)/pip install --quiet catboost)
	$(BENCH) benchmarks/accuracy.py $(BENCH_FLAGS) $(if $(CATBOOST),--catboost)
	$(BENCH) benchmarks/encoders.py $(BENCH_FLAGS)
	$(BENCH) benchmarks/growth.py $(BENCH_FLAGS)
	$(BENCH) benchmarks/tags.py $(BENCH_FLAGS)
	$(BENCH) benchmarks/mail.py $(BENCH_FLAGS)
	$(BENCH) benchmarks/upkeep.py $(BENCH_FLAGS)

bench-serve: $(VENV)/.benchmarking
	$(BENCH) benchmarks/serving.py $(BENCH_FLAGS)

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

$(VENV)/.benchmarking: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[bench]"
	touch $@

# The pinned torch goes first, since a bare one takes several GB.
$(VENV)/.encoding: $(VENV)/.installed
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[encoder]"
	touch $@
