# make bench runs the benchmarks of docs/performance.md; tests/bench/run.sh lists the settings.
$(BUILD)/measure: $(call objects_of,tests/bench/measure.c) $(BASE_OBJECTS)
	$(LINK) -o $@ $^

.PHONY: bench
bench:
	@.ci/packages install build demo test
	@fixtures/jdk.sh --install
	@$(MAKE) --no-print-directory -s -j$$(nproc) $(BUILD)/inquest $(BUILD)/measure
	@tests/bench/run.sh $(BUILD) $(PARTS)
