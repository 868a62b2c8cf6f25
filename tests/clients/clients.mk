# make client-test  calls the server with the real tritonclient, kserve and umbridge, which it
#                   installs from PyPI in the folder CLIENTS

CLIENTS ?= $(BUILD)/clients

.PHONY: client-test
client-test:
	+$(call install_and_build,scripts frameworks)
	@test -f '$(CLIENTS)/installed' || { python3 -m venv '$(CLIENTS)' && \
		'$(CLIENTS)/bin/pip' install --quiet -r tests/clients/requirements.txt && \
		touch '$(CLIENTS)/installed'; }
	tools/serve.py $(BUILD)/gradserve '$(CLIENTS)/bin/python' tests/clients/real_clients.py
	PYTHONPATH=examples tools/serve.py $(BUILD)/gradserve '$(CLIENTS)/bin/python' \
		tests/clients/posterior.py
