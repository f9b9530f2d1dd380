# Benchmarks and fuzzers are programs of their own, with their own makefiles.
TEST_SOURCES := $(filter-out tests/bench/% tests/fuzz/% tests/gpu/programs/%,$(call sources_in,tests))
TEST_OBJECTS := $(call objects_of,$(TEST_SOURCES))
TEST_LIBRARIES = $(shell pkg-config --libs check) -lutil

$(TEST_OBJECTS): WARNINGS := -Wall -Wextra

$(BUILD)/run-tests: $(TEST_OBJECTS) $(MODEL_OBJECTS)
	$(LINK) -o $@ $^ $(LIBRARIES) $(ENGINE_LIBRARIES) $(TEST_LIBRARIES)

.PHONY: test test-programs test-quick
test-programs: $(BUILD)/inquest $(BUILD)/run-tests

test:
	@.ci/packages install build demo test
	@$(MAKE) --no-print-directory -s -j$$(nproc) test-programs
	@tests/run.sh --install $(BUILD) $(SUITES)

# Suites that need no JDK but the system's, and few dumps of that.
QUICK_SUITES := lines filters scripts contents disassemble node_index

test-quick:
	@.ci/packages install build demo test
	@$(MAKE) --no-print-directory -s -j$$(nproc) test-programs
	@INQUEST_JDKS=/dev/null tests/run.sh $(BUILD) $(QUICK_SUITES)

.PHONY: support-table
support-table:
	@INQUEST_WRITE_TABLE=1 $(MAKE) --no-print-directory test SUITES=support
