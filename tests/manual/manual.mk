# make manual-test  runs the commands and requests in the README, docs/ and examples/, lints
#                   /openapi.json and validates all that traffic with it
#                   (ARGS: some pages, to run only those; tests/manual/pages.py has the rules)

# Debian's NumPy and SciPy belong to this one.
MANUAL_PYTHON ?= /usr/bin/python3

.PHONY: manual-test
manual-test: $(NODE_MODULES)
	+$(call install_and_build,scripts manual)
	$(MANUAL_PYTHON) -m tests.manual $(BUILD) $(ARGS)
ifeq ($(ARGS),)
	REDOCLY_TELEMETRY=off REDOCLY_SUPPRESS_UPDATE_NOTICE=true tests/node_modules/.bin/redocly \
		lint --config tests/manual/redocly.yaml --format stylish $(BUILD)/manual/openapi.json
	node tests/manual/validate.mjs $(BUILD)/manual/openapi.json $(BUILD)/manual/traffic.jsonl
endif
