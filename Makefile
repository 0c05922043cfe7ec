PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile

# Compiling the package anew would cost each of the tests' processes seconds.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo ui test test-celery test-fab test-lowest test-thorough test-trino quick lint browser tools programs pins schema

setup: .venv/.compiled

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) --constraint constraints.txt --editable '.[all,dev]'
	touch .venv/.demo $@

# Without torch, Spark and the tools of the tests. What the demo imports is compiled as it does.
.venv/.demo: pyproject.toml constraints.txt
	@echo "Installing what the demo uses into .venv (about a minute) ..."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@./install.sh --constraint constraints.txt --editable '.[airflow,checks,columns,influence,map]'
	@touch $@

# Unlike pip, compileall uses every core. Some packages ship files that are not meant to compile.
# Of these large ones little is imported, and that is compiled when it is.
LITTLE_USED := tests?|transformers/models|plotly|moto|sympy|torch/_inductor|torch/testing|faker|databricks|lexers|fontTools
.venv/.compiled: .venv/.installed
	$(BIN)/python -m compileall -qq -j 0 -x '/($(LITTLE_USED))/' .venv/lib || true
	touch $@

demo: .venv/.demo
	@$(BIN)/python -m demo.run

ui: .venv/.demo
	@$(BIN)/python -m demo.ui

# Each worker gets one core; with more threads than cores, OpenMP spins instead of working.
# tests/conftest.py puts the files in order.
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 NUMBA_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

test: setup programs
	$(PYTEST)

# With the long statistical sweeps, for which CI has no time.
test-thorough: setup programs
	THOROUGH=1 $(PYTEST)

# Without --only-binary, pip tries to build ten-year-old releases of kombu.
test-celery: setup tools
	$(BIN)/pip install --quiet --only-binary :all: --constraint constraints.txt 'apache-airflow-providers-celery>=3.12'
	OMP_NUM_THREADS=1 $(BIN)/pytest --celery tests/test_celery.py

# Beside .venv and not in it, where Airflow would load the provider in every other test.
test-fab: setup
	$(BIN)/pip install --quiet --prefix .fab --only-binary :all: --constraint constraints.txt apache-airflow-providers-fab
	OMP_NUM_THREADS=1 PYTHONPATH=$$(echo $(CURDIR)/.fab/lib/*/site-packages) $(BIN)/pytest --fab tests/test_fab.py

# Every dependency at its lower bound. On Linux, UV_TORCH_BACKEND=cpu saves 3 GB of CUDA.
test-lowest: BIN := .lowest/venv/bin
test-lowest: .lowest/.installed
	$(PYTEST) -m "not slow"
	$(PYTEST) tests/test_airflow*.py tests/test_approval.py -k "adult or bad_input or parsing or intervals or listed_name"

# With uv, as pip takes very long to fit the newest indirect dependencies to old direct ones.
.lowest/.installed: pyproject.toml tests/lowest.py
	test -x .lowest/uv/bin/uv || ($(PYTHON) -m venv .lowest/uv && .lowest/uv/bin/pip install --quiet uv)
	test -d .lowest/venv || .lowest/uv/bin/uv venv --quiet --python $(PYTHON) .lowest/venv
	$(PYTHON) tests/lowest.py > .lowest/pins.txt
	.lowest/uv/bin/uv pip install --quiet --python .lowest/venv --exact --upgrade --constraint .lowest/pins.txt \
		--requirement pyproject.toml --all-extras --editable .
	touch $@

test-trino: setup tools
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[trino]'
	test -x .tools/bin/trino-server || micromamba install --quiet --yes --no-deps --prefix ./.tools --channel conda-forge trino-server
	OMP_NUM_THREADS=1 $(BIN)/pytest --trino tests/test_places.py -k trino

quick: setup
	$(PYTEST) -m "not slow"

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# In turn, as apt takes a lock.
programs: browser
	@$(MAKE) --no-print-directory tools

# Installs Chromium where that needs no password. Without it, the browser tests skip and say so.
browser:
	@command -v chromium >/dev/null || $(call add_package,chromium)

# The programs that the tests of pods, the compose file, SQL and Celery need. Without them, those tests skip and say so.
tools:
	@test -x .tools/bin/kube-apiserver || ! command -v micromamba >/dev/null \
		|| micromamba create --quiet --yes --prefix ./.tools --channel conda-forge kubernetes-server etcd docker-compose
	@$(call add_tool,redis-server,redis-server)
	@ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || $(call add_tool,initdb,postgresql)
	@command -v mariadb-install-db >/dev/null || $(call add_package,mariadb-server-core mariadb-client-core)
	@# A mirror may offer only the wheel of soundfile that comes without its library.
	@ldconfig -p 2>/dev/null | grep -q libsndfile || $(call add_package,libsndfile1)

# Debian's packages, where that needs no password. MariaDB's "core" ones hold the programs, and start no service.
add_package = ! command -v apt-get >/dev/null || [ "$$(id -u)" != 0 ] \
	|| (apt-get update -qq && apt-get install -y -qq $(1) >/dev/null)

# A program, and its package on conda-forge.
add_tool = command -v $(1) >/dev/null || test -x .tools/bin/$(1) || ! command -v micromamba >/dev/null \
	|| micromamba install --quiet --yes --freeze-installed --prefix ./.tools --channel conda-forge $(2)

# Run after changing a setting.
schema: setup
	$(BIN)/dsdiff schema > docs/monitor.schema.json

# Run after installing or upgrading a dependency in .venv.
pins:
	(echo "# The versions that 'make setup' installs. Written by 'make pins'."; \
		$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools | sed 's/+cpu//') > constraints.txt
