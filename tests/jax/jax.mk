# make jax-test     compares values and derivatives in float64 with JAX
# make mpmath-test  measures the errors of the special functions against mpmath
#
# They install those from PyPI, in the folder JAX_TOOLS. ARGS=--help lists the options of each.

JAX_TOOLS ?= $(BUILD)/jax/python
JAX_PYTHON = '$(JAX_TOOLS)/bin/python'

.PHONY: jax-tools jax-test mpmath-test
jax-tools:
	+$(call install_and_build,scripts frameworks)
	@test -x $(JAX_PYTHON) || python3 -m venv '$(JAX_TOOLS)'
	@$(JAX_PYTHON) -m pip install --quiet -r tests/jax/requirements.txt

jax-test: jax-tools
	$(JAX_PYTHON) -m tests.jax --binary $(BUILD)/gradserve --folder $(BUILD)/jax $(ARGS)

mpmath-test: jax-tools
	$(JAX_PYTHON) -m tests.jax.accuracy --binary $(BUILD)/gradserve $(ARGS)
