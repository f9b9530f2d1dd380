# The CUDA engine is built where there is an nvcc. `make NVCC=` leaves it out.
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
NVCCFLAGS ?= -O2

ENGINE_OBJECTS := $(call objects_of,$(call sources_in,gpu))
ENGINE_LIBRARIES :=

ifneq ($(NVCC),)
# Code for an H100, and PTX that the driver compiles for anything else from Turing on.
CUDA_TARGETS ?= -gencode arch=compute_90,code=sm_90 -gencode arch=compute_75,code=compute_75
# Where nvcc itself would look for the runtime.
CUDA_LIBRARY_FOLDERS := $(filter-out %/stubs,$(filter -L%,$(subst ",, \
    $(shell $(NVCC) --dryrun gpu/device/cuda.cu 2>&1 | grep ' LIBRARIES='))))

# Sanitizers check the kernels on the twin, so every build shares this one slow object.
CUDA_OBJECT := build/cuda/cuda.o
ENGINE_OBJECTS := $(filter-out %/without_cuda.o,$(ENGINE_OBJECTS)) $(CUDA_OBJECT)
ENGINE_LIBRARIES := $(CUDA_LIBRARY_FOLDERS) -lcudart_static -lstdc++ -ldl -lrt

$(CUDA_OBJECT): gpu/device/cuda.cu
	@mkdir -p $(@D)
	$(NVCC) -std=c++17 -I. $(NVCCFLAGS) $(CUDA_TARGETS) -Xcompiler -Wall,-Wextra,-fPIC \
	    -Xptxas -warn-spills,-warn-lmem-usage -MMD -MP -c -o $@ $<
-include $(CUDA_OBJECT:.o=.d)
endif

# Programs are linked again when NVCC changes, by way of this file.
ENGINE_STAMP := $(BUILD)/objects/gpu/$(if $(NVCC),with,without)-cuda.stamp
$(BUILD)/objects/gpu/engine.o: $(ENGINE_STAMP)
$(ENGINE_STAMP):
	@mkdir -p $(@D) && rm -f $(@D)/*-cuda.stamp && touch $@
