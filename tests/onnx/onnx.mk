# make onnx-test     runs the ONNX project's backend tests with ONNX_CASES/run.py, if that is there,
#                    checks each op's gradient (ARGS: flags of finite_differences.py), and
#                    compares the models of forms.py with ONNX Runtime
# make pytorch-test  exports models with PyTorch, and compares with it (ARCHITECTURES: their names)
# make keras-test    does the same with Keras and tf2onnx
# make captum-test   compares :explain with Captum, on models from Hugging Face
#
# Each installs what it needs from PyPI, in the folder ONNX_TOOLS.

ONNX_CASES ?= ../shared/onnx
ONNX_TOOLS ?= $(BUILD)/onnx/python
ONNX_PYTHON = '$(ONNX_TOOLS)/bin/python'
onnx_install = { test -x $(ONNX_PYTHON) || python3 -m venv '$(ONNX_TOOLS)'; } && \
	$(ONNX_PYTHON) -m pip install --quiet onnx==1.21.0 $(1)

# These four expect a product to wrap around. The specification and ONNX Runtime saturate it.
MISTAKEN := qlinearmatmul_.D_int8

.PHONY: onnx-test pytorch-test keras-test captum-test
onnx-test:
	+$(call install_and_build,scripts frameworks)
	@$(call onnx_install,onnxruntime)
	test ! -f '$(ONNX_CASES)/run.py' || tools/serve.py $(BUILD)/gradserve $(ONNX_PYTHON) \
		'$(ONNX_CASES)/run.py' --need 1460 --match '^(?!.*$(MISTAKEN))'
	tools/serve.py $(BUILD)/gradserve $(ONNX_PYTHON) -m tests.onnx.finite_differences $(ARGS)
	tools/serve.py $(BUILD)/gradserve $(ONNX_PYTHON) -m tests.onnx.check_forms

pytorch-test:
	+$(call install_and_build,scripts frameworks)
	@$(call onnx_install,onnxruntime onnxscript timm torch torchvision transformers)
	GRADSERVE_COMPILE=wait tools/serve.py $(BUILD)/gradserve $(ONNX_PYTHON) \
		-m tests.onnx.against_runtime
	$(ONNX_PYTHON) -m tests.onnx.export $(BUILD)/onnx/cases $(ARCHITECTURES)
	$(ONNX_PYTHON) -m tests.onnx.compare $(BUILD)/onnx/cases $(ARCHITECTURES) \
		--binary $(BUILD)/gradserve $(ARGS)

keras-test:
	+$(call install_and_build,scripts frameworks)
	@$(call onnx_install,tensorflow==2.19.1 keras tf2onnx)
	$(ONNX_PYTHON) -m tests.onnx.export_tensorflow $(BUILD)/onnx/keras
	$(ONNX_PYTHON) -m tests.onnx.compare $(BUILD)/onnx/keras --binary $(BUILD)/gradserve $(ARGS)

captum-test:
	+$(call install_and_build,scripts frameworks)
	@$(call onnx_install,captum timm torch transformers)
	$(ONNX_PYTHON) -m tests.onnx.against_captum $(BUILD)/onnx/published \
		--binary $(BUILD)/gradserve $(ARGS)
