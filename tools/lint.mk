# Each linter is a target of its own, and so is each file for clang-tidy: make tidy/server/http.c

FOLDERS := engine server shaders tests tools examples clients
sources = $(wildcard $(foreach top,$(FOLDERS),$(top)/$(1) $(top)/*/$(1) $(top)/*/*/$(1)))
FORMATTED := $(foreach suffix,c h glsl comp,$(call sources,*.$(suffix)))
TIDIED := $(addprefix tidy/,$(call sources,*.c))
PYTHON := $(call sources,*.py) $(wildcard clients/python/*/*/*.py) tools/check-includes
LINTERS := lint-format lint-includes lint-shell lint-python lint-lua lint-javascript $(TIDIED)

.PHONY: lint format $(LINTERS)

lint:
	@$(DEPS) test lint manual
	@$(MAKE) $(PARALLEL) --keep-going --output-sync $(LINTERS)

format:
	@tools/deps lint
	@clang-format -i $(FORMATTED)

lint-format:
	@clang-format --dry-run --Werror $(FORMATTED)

lint-includes: $(BUILD)/gradserve
	tools/check-includes $(BUILD)

lint-shell:
	shellcheck $$(grep -rlE --exclude-dir=node_modules '^#!.*[/ ](ba)?sh$$' .ci docker examples tools tests)

lint-python:
	flake8 $(PYTHON)
	MYPYPATH=examples:clients/python mypy --strict --explicit-package-bases \
		--cache-dir $(BUILD)/mypy $(PYTHON)

lint-lua:
	luacheck --quiet --no-color $(call sources,*.lua)

lint-javascript: $(NODE_MODULES)
	cd tests && npm run --silent lint

# Without carets, clang leaves out its count of the warnings that it hid in system headers.
$(TIDIED): tidy/%: $(BUILD)/shaders.inc $(BUILD)/assets.inc $(BUILD)/schema.pb-c.h
	@clang-tidy --quiet $* -- $(C_OPTIONS) $(CPPFLAGS) -fno-caret-diagnostics
