# Benchmarks and fuzzers are programs of their own, with their own makefiles.
TEST_SOURCES := $(filter-out tests/bench/% tests/fuzz/% tests/gpu/programs/%,$(call sources_in,tests))
TEST_OBJECTS := $(call objects_of,$(TEST_SOURCES))
TEST_LIBRARIES = $(shell pkg-config --libs check) -lutil

$(TEST_OBJECTS): WARNINGS := -Wall -Wextra

$(BUILD)/run-tests: $(TEST_OBJECTS) $(MODEL_OBJECTS)
	$(LINK) -o $@ $^ $(LIBRARIES) $(ENGINE_LIBRARIES) $(TEST_LIBRARIES)

.PHONY: test test-programs
test-programs: $(BUILD)/inquest $(BUILD)/run-tests

test:
	@.ci/packages install build demo test
	@fixtures/jdk.sh --install
	@fixtures/visualvm.sh --install
	@$(MAKE) --no-print-directory -s -j$$(nproc) test-programs
	@tests/run.sh $(BUILD) $(SUITES)

.PHONY: support-table
support-table:
	@INQUEST_WRITE_TABLE=1 $(MAKE) --no-print-directory test SUITES=support
