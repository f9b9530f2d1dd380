# make gpu-check    checks and times the GPU engine; GRAPH=FILE adds a heap that !savegraph saved
# make huge-check   traces over 2^31 objects in 27 GB of files; FOLDER=... says where
#
# Neither needs any library of the rest of inquest.
ENGINE_PROGRAM_OBJECTS := $(call objects_of,$(call sources_in,tests/gpu/support)) \
    $(ENGINE_OBJECTS) $(BASE_OBJECTS)

$(BUILD)/gpu-check $(BUILD)/huge-check: $(BUILD)/%-check: \
    $(BUILD)/objects/tests/gpu/programs/%_check.o $(ENGINE_PROGRAM_OBJECTS)
	$(LINK) -o $@ $^ $(ENGINE_LIBRARIES)

test-programs: $(BUILD)/gpu-check $(BUILD)/huge-check

.PHONY: gpu-check huge-check
gpu-check: $(BUILD)/gpu-check
	$< $(if $(GRAPH),'$(GRAPH)')

huge-check: $(BUILD)/huge-check
	$< '$(or $(FOLDER),$(BUILD))'
