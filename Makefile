VENV ?= .venv
PYTHON = $(VENV)/bin/python

.PHONY: dev
dev:
	$(PYTHON) setup.py -q build_ext --inplace --quick $(if $(SANITIZE),--sanitize)
