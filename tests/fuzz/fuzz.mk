# make fuzz         runs each fuzzer for FUZZ_SECONDS; make fuzz-NAME runs one (ARGS: libFuzzer's)
# make fuzz-replay  runs the corpus and then seeded mutations of it, a thousand inputs for each
#
# What a fuzzer learns stays in $(FUZZ)/corpus, and an input that fails goes to $(FUZZ)/findings.

FUZZERS := tensor http request tf_serving open_inference um_bridge
FUZZERS += graph_model layers_model stored_model onnx_model formula
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
FUZZ := $(BUILD)/fuzz

.PHONY: fuzz fuzz-build fuzz-replay $(FUZZERS:%=fuzz-%) $(FUZZERS:%=fuzz-replay-%)

fuzz: $(FUZZERS:%=fuzz-%)
fuzz-replay: $(FUZZERS:%=fuzz-replay-%)

fuzz-build:
	@tools/deps build fuzz scripts
	@$(MAKE) $(PARALLEL) $(FUZZ)/gradserve-fuzz $(FUZZ)/seeds BUILD=$(FUZZ) CC='$(FUZZ_CC)' \
		CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link -Wno-bitwise-instead-of-logical'

# The request fuzzer's mutator draws on the cases of the ops' tests.
FUZZ_OBJECTS := $(call objects,$(wildcard tests/fuzz/*.c tests/ops/cases/*.c))
$(BUILD)/gradserve-fuzz: $(FUZZ_OBJECTS) $(SERVER) $(BUILD)/libgradserve.a
	$(LINK) -fsanitize=fuzzer

$(BUILD)/seeds: tests/fuzz/seeds.py $(wildcard tests/fuzz/corpus/*/* tests/models/fixtures/*/*) \
		$(wildcard tests/differential/recorded/*/model/*)
	$< $@

# libFuzzer's -timeout is by the clock, so the harness has a shorter one in processor time. Leaks
# are sought once, at the end: each input that fills a cache would set off a search.
fuzz_run = mkdir -p $(FUZZ)/findings && $(FUZZ)/gradserve-fuzz --target=$* -max_len=32768 \
	-timeout=600 -detect_leaks=0 -malloc_limit_mb=512 -close_fd_mask=2 -artifact_prefix=$(FUZZ)/findings/$*-

$(FUZZERS:%=fuzz-%): fuzz-%: fuzz-build
	@mkdir -p $(FUZZ)/corpus/$*
	$(fuzz_run) -max_total_time=$(FUZZ_SECONDS) -print_final_stats=1 $(ARGS) \
		$(FUZZ)/corpus/$* $(FUZZ)/seeds/$*

$(FUZZERS:%=fuzz-replay-%): fuzz-replay-%: fuzz-build
	@rm -rf $(FUZZ)/replay/$* && mkdir -p $(FUZZ)/replay/$*
	$(fuzz_run) -seed=1 -runs=1000 -verbosity=0 -print_funcs=0 $(FUZZ)/replay/$* $(FUZZ)/seeds/$*
