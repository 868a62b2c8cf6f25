# make differential  compares the server with Keras and TensorFlow, which it installs in the folder
#                    FRAMEWORKS, on random models (ARGS=--help lists the options)

FRAMEWORKS ?= $(BUILD)/differential/python
DIFFERENTIAL = -m tests.differential --cases $(BUILD)/differential/cases $(ARGS)

.PHONY: differential
differential:
	+$(call install_and_build,scripts frameworks)
	@ls '$(FRAMEWORKS)'/lib/*/site-packages/tensorflowjs > /dev/null 2>&1 || \
		tests/differential/install '$(FRAMEWORKS)'
	'$(FRAMEWORKS)/bin/python' $(DIFFERENTIAL) generate
	python3 $(DIFFERENTIAL) --binary $(BUILD)/gradserve check
