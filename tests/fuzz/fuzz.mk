# make fuzz runs libFuzzer on each parser; tests/fuzz/run.sh lists the settings. It needs clang.
FUZZ_BUILD := build/fuzz
FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/targets/*.c)))
TARGETS ?= $(FUZZ_TARGETS)

$(addprefix $(BUILD)/fuzz-,$(FUZZ_TARGETS)): $(BUILD)/fuzz-%: $(BUILD)/objects/tests/fuzz/targets/%.o \
    $(call objects_of,tests/fuzz/exercise.c) $(filter-out %/cli/main.o,$(CLI_OBJECTS)) $(MODEL_OBJECTS)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

.PHONY: fuzz fuzz-programs
fuzz-programs:
	@$(MAKE) --no-print-directory -s -j$$(nproc) BUILD=$(FUZZ_BUILD) CC=clang NVCC= CFLAGS=-g \
	    SANITIZE=fuzzer-no-link,address,undefined $(addprefix $(FUZZ_BUILD)/fuzz-,$(TARGETS))

fuzz:
	@.ci/packages install build demo test fuzz
	@$(MAKE) --no-print-directory -s -j$$(nproc) all fuzz-programs
	@tests/fuzz/run.sh $(BUILD)/inquest $(FUZZ_BUILD) $(TARGETS)
