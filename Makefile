VENV ?= .venv
PYTHON = $(VENV)/bin/python

.PHONY: dev
dev:
	$(PYTHON) setup.py -q build_ext --inplace --quick $(if $(SANITIZE),--sanitize)

# Options: FEATURES=pipelines,split,no-float  ORACLE=halide  FAILURES=5. See `python -m fuzz --help`.
.PHONY: fuzz
fuzz: dev
	$(PYTHON) -m fuzz --seed $(or $(SEED),0) --minutes $(or $(MINUTES),1) \
	    --features $(or $(FEATURES),all) --oracle $(or $(ORACLE),reference) \
	    --failures $(or $(FAILURES),1)
