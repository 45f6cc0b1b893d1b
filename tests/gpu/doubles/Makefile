# Builds the doubles against NVIDIA's own headers, so that every name, signature and record is theirs.
ROOT := $(abspath ../../..)
CUDA := $(ROOT)/.tools/cuda/nvidia/cu13
OUT := $(ROOT)/.tools/cuda-doubles
KERNELS := $(ROOT)/examples/ecal/src/backend

FLAGS := -std=c++17 -isystem $(CUDA)/include -I$(KERNELS) -DREAL_CUPTI='"$(CUDA)/lib/libcupti.so.13"'
WARNINGS := -Wall -Wextra -Wmissing-declarations -Wno-unknown-pragmas -Werror

all: $(OUT)/driver/libcuda.so $(OUT)/cupti/libcupti.so $(OUT)/cupti/libcublas.so.13

# A GPU fuses multiplications with additions, and so should its double where the processor can.
$(OUT)/kernels.o: TUNING := -O2 -march=native -ffp-contract=fast
$(OUT)/kernels.o: $(KERNELS)/kernels.cu

$(OUT)/%.o: %.cpp gpu.hpp Makefile
	mkdir -p $(@D)
	$(CXX) $(FLAGS) $(WARNINGS) $(TUNING) -fPIC -c $< -o $@

$(OUT)/driver/libcuda.so: $(addprefix $(OUT)/,gpu.o contexts.o streams.o memory.o launches.o kernels.o)
	mkdir -p $(@D)
	$(CXX) -shared -Wl,-soname,libcuda.so.1,-z,nodelete $^ -o $@
	ln -sf libcuda.so $@.1

$(OUT)/cupti/libcublas.so.13: $(OUT)/cublas.o $(OUT)/driver/libcuda.so
	mkdir -p $(@D)
	$(CXX) -shared $^ -o $@

$(OUT)/cupti/libcupti.so: $(OUT)/cupti.o $(OUT)/driver/libcuda.so
	mkdir -p $(@D)
	$(CXX) -shared -Wl,-z,nodelete $^ -o $@

lint:
	clang-format --dry-run --Werror --style=file:.clang-format *.cpp *.hpp $(KERNELS)/kernels.cu
	printf '%s\n' *.cpp | xargs -P 2 -I FILE clang-tidy --quiet FILE -- $(FLAGS)

.PHONY: all lint
