// Modules, kernels and graphs.
#include <elf.h>

#include <cstring>

#include "gpu.hpp"

constexpr unsigned MAX_THREADS_IN_BLOCK = 1024;
constexpr unsigned REGISTERS_IN_BLOCK = 65536;
constexpr unsigned MAX_SHARED_BYTES = 48 << 10;

// PTX or a cubin. It is only searched for names; `kernels.cpp` has what runs.
struct CUmod_st {
  std::string image;
};

struct CUgraphExec_st {
  std::vector<gpu::Work> nodes;
};

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return API(cuModuleLoadData, {
    const auto* bytes = static_cast<const char*>(image);
    const auto* header = static_cast<const Elf64_Ehdr*>(image);
    if (std::strncmp(bytes, ELFMAG, SELFMAG) != 0) {
      if (std::strstr(bytes, ".target sm_") == nullptr) return CUDA_ERROR_INVALID_PTX;
      return *module = new CUmod_st{bytes}, CUDA_SUCCESS;
    }
    const unsigned architecture = header->e_flags >> 8 & 0xff;
    if (architecture != (gpu::current()->device == 0 ? 90 : 75))
      return CUDA_ERROR_NO_BINARY_FOR_GPU;
    return *module = new CUmod_st{{bytes, header->e_shoff}}, CUDA_SUCCESS;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return API(cuModuleUnload, { return delete module, CUDA_SUCCESS; });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return API(cuModuleGetFunction, {
    *function = reinterpret_cast<CUfunction>(const_cast<gpu::Kernel*>(gpu::find_kernel(name)));
    const bool is_there = *function != nullptr && module->image.find(name) != std::string::npos;
    return is_there ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void**) {
  return API(cuLaunchKernel, {
    const auto* kernel = reinterpret_cast<const gpu::Kernel*>(function);
    const std::uint64_t threads = std::uint64_t{block_x} * block_y * block_z;
    const bool grid_fits = grid_x - 1 < 0x7fffffff && grid_y - 1 < 0xffff && grid_z - 1 < 0xffff;
    if (!grid_fits || threads - 1 >= MAX_THREADS_IN_BLOCK || block_z > 64 ||
        shared_bytes > MAX_SHARED_BYTES) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    if (threads * kernel->registers > REGISTERS_IN_BLOCK) return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    const auto prepared = kernel->prepare(arguments, grid_x, block_x);
    return gpu::enqueue(stream, {gpu::Work::KERNEL,
                                 prepared.first,
                                 prepared.second,
                                 0,
                                 kernel,
                                 {grid_x, grid_y, grid_z, block_x, block_y, block_z}});
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return API(cuGraphInstantiateWithFlags,
             { return *executable = new CUgraphExec_st{graph->nodes}, CUDA_SUCCESS; });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return API(cuGraphLaunch, {
    for (const gpu::Work& node : executable->nodes) {
      if (const CUresult result = gpu::enqueue(stream, node); result != CUDA_SUCCESS) return result;
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return API(cuGraphExecDestroy, { return delete executable, CUDA_SUCCESS; });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return API(cuGraphDestroy, { return delete graph, CUDA_SUCCESS; });
}
