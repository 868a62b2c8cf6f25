# make formula-test  compares seeded random formulas with NumPy's evaluation of the same text, on
#                    cpu and gl (ARGS=--help lists the options)

.PHONY: formula-test
formula-test:
	+$(call install_and_build,scripts manual)
	$(SYSTEM_PYTHON) -m tests.formulas --binary $(BUILD)/gradserve $(ARGS)
