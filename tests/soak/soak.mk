# make soak  loads a server on each device for SOAK_SECONDS, and then overloads it
#            (ARGS=--help lists the options)

SOAK_SECONDS ?= 600

.PHONY: soak
soak:
	+$(call install_and_build,scripts)
	python3 -m tests.soak $(BUILD)/gradserve --seconds $(SOAK_SECONDS) $(ARGS)
