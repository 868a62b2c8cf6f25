# One binary holds every test. A folder is a suite and a file is a case, so
#   make check CK_RUN_SUITE=unit    or    make check CK_RUN_CASE=number
# runs a part. make tsan runs the HTTP tests under ThreadSanitizer.
TEST_FOLDERS := support unit scalar ops ops/cases graphs server models
TEST_OBJECTS := $(call objects,$(wildcard $(TEST_FOLDERS:%=tests/%/*.c)))

$(TEST_OBJECTS): C_OPTIONS += $(shell pkg-config --cflags check)
$(BUILD)/tests/server/onnx_file.o: $(BUILD)/schema.pb-c.h
$(BUILD)/gradserve-tests: $(TEST_OBJECTS) $(SERVER) $(BUILD)/libgradserve.a
	$(LINK) $(shell pkg-config --libs check)

# The server, with the wrappers of tests/faults/ around each function that they name.
FAULTS := $(wildcard tests/faults/*.c)
$(BUILD)/gradserve-faulty: $(call objects,$(FAULTS) server/cli/main.c) $(SERVER) $(BUILD)/libgradserve.a
	$(LINK) $$(sed -n 's/^WRAP([^,]*, \([A-Za-z_]*\).*/-Wl,--wrap=\1/p' $(FAULTS))

# UBSan would otherwise print its finding and let the test pass.
.PHONY: check tsan
check: $(BUILD)/gradserve-tests $(BUILD)/gradserve $(BUILD)/gradserve-faulty
	UBSAN_OPTIONS=halt_on_error=1:$$UBSAN_OPTIONS $<

# A server that saw a race exits with 66, which fails its test.
tsan: deps
	@TSAN_OPTIONS="suppressions=$(CURDIR)/tests/support/tsan.supp:$$TSAN_OPTIONS" \
		$(MAKE) $(PARALLEL) check BUILD=$(BUILD)/tsan CFLAGS='-O1 -g -fsanitize=thread' \
		CK_RUN_SUITE=server
