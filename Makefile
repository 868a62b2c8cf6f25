VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
LIBRARIES := libmicrohttpd libcjson egl glesv2 libxxhash

# Rows of tables leave out the fields that they do not need.
WARNINGS := -Wall -Wextra -Wshadow -Wno-missing-field-initializers
C_OPTIONS = -std=c11 -D_GNU_SOURCE -DGRADSERVE_VERSION='"$(VERSION)"' -pthread -I. -I$(BUILD) \
	$(WARNINGS) $(shell pkg-config --cflags $(LIBRARIES))
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(shell pkg-config --libs $(LIBRARIES)) -lm

objects = $(patsubst %.c,$(BUILD)/%.o,$(1))
ENGINE := $(call objects,$(wildcard engine/*.c engine/*/*.c))
SERVER := $(call objects,$(filter-out server/main.c,$(wildcard server/*.c)))

.PHONY: all clean
all: $(BUILD)/gradserve

$(BUILD)/gradserve: $(BUILD)/server/main.o $(SERVER) $(BUILD)/libgradserve.a
	$(LINK)

$(BUILD)/libgradserve.a: $(ENGINE)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(C_OPTIONS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/engine/compile/library.o: $(BUILD)/shaders.inc
$(BUILD)/shaders.inc: tools/embed-shaders $(wildcard shaders/*.* shaders/*/*.*)
	@mkdir -p $(@D)
	tools/embed-shaders > $@

clean:
	rm -rf $(BUILD)

.DELETE_ON_ERROR:
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
