ENGINE_OBJECTS := $(call objects_of,$(call sources_in,gpu))
ENGINE_LIBRARIES :=
