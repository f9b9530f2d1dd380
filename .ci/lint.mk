FILES ?= $(shell git ls-files --cached --others --exclude-standard)
LINT_C = $(wildcard $(filter %.c %.h %.cu,$(FILES)))
LINT_SCRIPTS = $(wildcard $(filter %.sh %.bash .ci/run .ci/packages .ci/layers,$(FILES)))
JNI_HEADERS = $(addprefix -isystem $(shell fixtures/jdk.sh system)/include,/ /linux)

.PHONY: lint format
lint:
	$(if $(LINT_C),@clang-format --dry-run --Werror $(LINT_C))
	$(if $(LINT_SCRIPTS),@shellcheck -x $(LINT_SCRIPTS))
	@.ci/layers
	@echo $(filter %.c,$(LINT_C)) | tr ' ' '\n' | xargs -r -P$$(nproc) -I{} \
	    clang-tidy --quiet {} -- $(LANGUAGE) $(JNI_HEADERS) -fno-caret-diagnostics

format:
	$(if $(LINT_C),@clang-format -i $(LINT_C))
