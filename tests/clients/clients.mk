# make client-test       calls the server with the real tritonclient, kserve and umbridge, which it
#                        installs from PyPI in the folder CLIENTS
# make python-core-test  tests the Python package with Debian's libraries, and without PyTorch
# make python-test       does that, and tests it as pip installs it with PyTorch, Captum and
#                        Transformers, which go in the folder TORCH_TOOLS. That runs the rest of
#                        docs/python.md, on models from Hugging Face.
# make python-models     compares Captum and hvp on served and local models from Hugging Face
#                        (ARGS: a seed)

CLIENTS ?= $(BUILD)/clients
TORCH_TOOLS ?= $(BUILD)/torch

.PHONY: client-test python-core-test python-test python-models torch-tools
client-test:
	+$(call install_and_build,scripts frameworks)
	@test -f '$(CLIENTS)/installed' || { python3 -m venv '$(CLIENTS)' && \
		'$(CLIENTS)/bin/pip' install --quiet -r tests/clients/requirements.txt && \
		touch '$(CLIENTS)/installed'; }
	tools/serve.py $(BUILD)/gradserve '$(CLIENTS)/bin/python' tests/clients/real_clients.py
	PYTHONPATH=examples:clients/python tools/serve.py $(BUILD)/gradserve \
		'$(CLIENTS)/bin/python' tests/clients/posterior.py

python-core-test python-test python-models: export BINARY = $(abspath $(BUILD))/gradserve
python-core-test:
	+$(call install_and_build,scripts python python-test)
	PYTHONPATH=clients/python $(SYSTEM_PYTHON) -m unittest tests/python/test_*.py

python-test: python-core-test torch-tools
	'$(TORCH_TOOLS)/bin/python' -m tests.python.installed

python-models: torch-tools
	+$(call install_and_build)
	PYTHONPATH=clients/python '$(TORCH_TOOLS)/bin/python' -m tests.python.published $(ARGS)

# PyTorch is several gigabytes, which uv fetches and unpacks in parallel.
torch-tools:
	@tools/deps scripts frameworks
	@cmp -s tests/python/requirements.txt '$(TORCH_TOOLS)/installed' || { \
		python3 -m venv '$(TORCH_TOOLS)' && '$(TORCH_TOOLS)/bin/pip' install --quiet uv && \
		'$(TORCH_TOOLS)/bin/uv' pip install --quiet --python '$(TORCH_TOOLS)/bin/python' \
			-r tests/python/requirements.txt && \
		cp tests/python/requirements.txt '$(TORCH_TOOLS)/installed'; }
