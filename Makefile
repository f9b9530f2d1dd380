# make         builds build/inquest, and installs nothing
# make demo    crashes a real JVM and opens its core
# make test    runs the tests; SUITES='statics heap' picks some
# make lint    runs the formatter, the linters and the layer check; FILES='...' picks some
#
# SANITIZE=address,undefined or SANITIZE=thread builds under build/ in a folder of its own.

VERSION := 0.1.0

comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
LANGUAGE := -std=c11 -D_GNU_SOURCE -I. -DINQUEST_VERSION='"$(VERSION)"'
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -O1)
COMPILE = $(CC) $(LANGUAGE) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(SANITIZER_FLAGS) -pthread
LINK = $(CC) $(CFLAGS) $(SANITIZER_FLAGS) -pthread -Wl,--as-needed $(LDFLAGS)
LIBRARIES := -ldw -lelf -lcapstone -lreadline -liberty -larchive -ljansson -lopencsd_c_api -linih -lsqlite3 -lxxhash -lz -lm

sources_in = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects_of = $(patsubst %,$(BUILD)/objects/%.o,$(basename $(1)))

.PHONY: all clean demo libraries-present
all: $(BUILD)/inquest

BASE_OBJECTS := $(call objects_of,$(call sources_in,core/base))

# Defines ENGINE_OBJECTS and ENGINE_LIBRARIES, with CUDA where there is an nvcc.
include gpu/engine.mk

# Everything but the command line, which is what tests and fuzzers link.
MODEL_OBJECTS := $(call objects_of,$(call sources_in,core ddr)) $(ENGINE_OBJECTS)
CLI_OBJECTS := $(call objects_of,$(call sources_in,cli))

$(BUILD)/inquest: $(CLI_OBJECTS) $(MODEL_OBJECTS)
	$(LINK) -o $@ $^ $(LIBRARIES) $(ENGINE_LIBRARIES)

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

# The engine and core/base build on machines that have none of the libraries.
$(filter-out $(BASE_OBJECTS) $(ENGINE_OBJECTS),$(CLI_OBJECTS) $(MODEL_OBJECTS)): | libraries-present
libraries-present:
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' .ci/packages check

demo:
	@.ci/packages install build demo
	@$(MAKE) --no-print-directory -s -j$$(nproc) all
	@fixtures/demo.sh $(BUILD)/inquest

clean:
	rm -rf build

include tests/tests.mk .ci/lint.mk $(wildcard cli/*.mk tests/*/*.mk)
-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
