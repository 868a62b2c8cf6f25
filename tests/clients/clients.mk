# make client-test  calls the server with the real tritonclient, kserve and umbridge, which it
#                   installs from PyPI in the folder CLIENTS
# make python-test  tests the Python package with Debian's libraries, and as pip installs it with
#                   PyTorch, Captum and Transformers, which go in the folder TORCH_TOOLS. That runs
#                   the rest of docs/python.md, on models from Hugging Face.

CLIENTS ?= $(BUILD)/clients
TORCH_TOOLS ?= $(BUILD)/torch

.PHONY: client-test python-test
client-test:
	+$(call install_and_build,scripts frameworks)
	@test -f '$(CLIENTS)/installed' || { python3 -m venv '$(CLIENTS)' && \
		'$(CLIENTS)/bin/pip' install --quiet -r tests/clients/requirements.txt && \
		touch '$(CLIENTS)/installed'; }
	tools/serve.py $(BUILD)/gradserve '$(CLIENTS)/bin/python' tests/clients/real_clients.py
	PYTHONPATH=examples:clients/python tools/serve.py $(BUILD)/gradserve \
		'$(CLIENTS)/bin/python' tests/clients/posterior.py

# PyTorch is several gigabytes, which uv fetches and unpacks in parallel.
python-test: export BINARY = $(abspath $(BUILD))/gradserve
python-test:
	+$(call install_and_build,scripts frameworks python python-test)
	PYTHONPATH=clients/python $(SYSTEM_PYTHON) -m unittest tests/python/test_*.py
	@cmp -s tests/python/requirements.txt '$(TORCH_TOOLS)/installed' || { \
		python3 -m venv '$(TORCH_TOOLS)' && '$(TORCH_TOOLS)/bin/pip' install --quiet uv && \
		'$(TORCH_TOOLS)/bin/uv' pip install --quiet --python '$(TORCH_TOOLS)/bin/python' \
			-r tests/python/requirements.txt && \
		cp tests/python/requirements.txt '$(TORCH_TOOLS)/installed'; }
	'$(TORCH_TOOLS)/bin/python' -m tests.python.installed
