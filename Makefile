PYTHON ?= python3
BIN := .venv/bin
STAMP := .venv/.installed

.PHONY: install demo test test-install lint

install: $(STAMP)

demo: install
	$(BIN)/graphsvc demo

# The tests start hundreds of interpreters, so the code is compiled first. The third worker runs while another waits.
test: install
	$(BIN)/python -m compileall -q graphsvc
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder $(ARGS)

# The last commit, installed as a user would. Another Python: make test-install ARGS="--python python3.13"
test-install: $(BIN)/uv
	$(BIN)/python -m tests.install $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(STAMP): pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --compile-bytecode --python $(BIN)/python --editable ".[test]"
	touch $@

# A .venv that is already there is kept, even one that was made without pip.
$(BIN)/uv:
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m ensurepip > /dev/null
	$(BIN)/python -m pip install --quiet uv
