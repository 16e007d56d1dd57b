# Needs only Python 3.11+ and make. If uv is not installed, it goes into .tools.
UV := $(shell command -v uv >/dev/null 2>&1 && uv --version >/dev/null 2>&1 && command -v uv || echo .tools/bin/uv)
RUN := $(UV) run --locked

# Public study areas for the tests and benchmarks that need real data; see docs/contributing.md.
SLIPMAP_TEST_DATA ?= ../shared/data
export SLIPMAP_TEST_DATA

.PHONY: demo test lint bench

demo: $(UV)
	$(RUN) --no-dev slipmap demo

test: $(UV)
	$(RUN) pytest --numprocesses auto --maxprocesses 4 --dist loadgroup $(TESTS)

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

bench: $(UV)
	$(RUN) python -m benchmarks $(TOPICS)

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv
