# make soak judges cores of busy JVMs, as docs/soak.md describes. PAIRS='21:G1 8:CMS' picks some.
.PHONY: soak
soak:
	@.ci/packages install build demo test
	@fixtures/jdk.sh --install
	@$(MAKE) --no-print-directory -s -j$$(nproc) $(BUILD)/inquest
	@tests/soak/run.sh $(BUILD) $(PAIRS)
