# gpu/device/cuda.cu and the emulator that it runs on, compiled as plain C++ for the tests.
# Sanitizers cannot follow the emulator's fibers, so every build shares these objects.
EMULATOR_OBJECTS := $(patsubst %.cu,build/emulator/%.o, \
    gpu/device/cuda.cu $(wildcard tests/gpu/emulator/*.cu))

build/emulator/%.o: %.cu
	@mkdir -p $(@D)
	$(CXX) -x c++ -std=c++17 -I. -Itests/gpu/emulator -D__CUDACC__ -D__CUDA_ARCH__ \
	    -Dcuda_device_open=emulated_device_open -Wall -Wextra $(CFLAGS) -fno-strict-aliasing \
	    -fcf-protection=none -pthread -MMD -MP -c -o $@ $<
-include $(EMULATOR_OBJECTS:.o=.d)

$(BUILD)/run-tests: $(EMULATOR_OBJECTS)
$(BUILD)/run-tests: TEST_LIBRARIES += -lstdc++
