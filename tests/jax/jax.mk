# make jax-test  compares values and derivatives in float64 with JAX, which it installs from PyPI in
#                the folder JAX_TOOLS (ARGS=--help lists the options)

JAX_TOOLS ?= $(BUILD)/jax/python
JAX_PYTHON = '$(JAX_TOOLS)/bin/python'

.PHONY: jax-test
jax-test:
	+$(call install_and_build,scripts frameworks)
	@test -x $(JAX_PYTHON) || python3 -m venv '$(JAX_TOOLS)'
	@$(JAX_PYTHON) -m pip install --quiet -r tests/jax/requirements.txt
	$(JAX_PYTHON) -m tests.jax --binary $(BUILD)/gradserve --folder $(BUILD)/jax $(ARGS)
