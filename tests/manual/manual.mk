# make manual-test  runs the commands and requests in the README, docs/ and examples/, lints
#                   /openapi.json and validates all that traffic with it
#                   (ARGS: some pages, to run only those; tests/manual/pages.py has the rules)

.PHONY: manual-test
manual-test: $(NODE_MODULES)
	+$(call install_and_build,scripts manual)
	PYTHONPATH='$(CURDIR)/clients/python' $(SYSTEM_PYTHON) -m tests.manual $(BUILD) $(ARGS)
ifeq ($(ARGS),)
	REDOCLY_TELEMETRY=off REDOCLY_SUPPRESS_UPDATE_NOTICE=true tests/node_modules/.bin/redocly \
		lint --config tests/manual/redocly.yaml --format stylish $(BUILD)/manual/openapi.json
	node tests/manual/validate.mjs $(BUILD)/manual/openapi.json $(BUILD)/manual/traffic.jsonl
endif
