# One binary holds every test. A folder is a suite and a file is a case, so
#   make check CK_RUN_SUITE=unit    or    make check CK_RUN_CASE=number
# runs a part.
TEST_FOLDERS := support unit scalar ops ops/cases graphs server models
TEST_OBJECTS := $(call objects,$(wildcard $(TEST_FOLDERS:%=tests/%/*.c)))

$(TEST_OBJECTS): C_OPTIONS += $(shell pkg-config --cflags check)
$(BUILD)/gradserve-tests: $(TEST_OBJECTS) $(SERVER) $(BUILD)/libgradserve.a
	$(LINK) $(shell pkg-config --libs check)

# UBSan would otherwise print its finding and let the test pass.
.PHONY: check
check: $(BUILD)/gradserve-tests $(BUILD)/gradserve
	UBSAN_OPTIONS=halt_on_error=1:$$UBSAN_OPTIONS $<
