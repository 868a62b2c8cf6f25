# make browser-test  tests the playground in Chromium (ARGS: flags of node --test)
# make screenshot    writes docs/playground.png
# make lint-browser  checks the types of the playground and its tests; lint-javascript does so too

.PHONY: browser-test screenshot lint-browser

browser-test: $(NODE_MODULES)
	+$(call install_and_build,browser)
	GRADSERVE_BINARY=$(BUILD)/gradserve node --test $(ARGS) tests/browser/*.test.mjs

screenshot: $(NODE_MODULES)
	+$(call install_and_build,browser)
	GRADSERVE_BINARY=$(BUILD)/gradserve node tests/browser/screenshot.mjs docs/playground.png

lint-javascript: lint-browser
lint-browser: $(NODE_MODULES)
	tests/node_modules/.bin/tsc -p tests/browser/tsconfig.playground.json
	tests/node_modules/.bin/tsc -p tests/browser/tsconfig.json
