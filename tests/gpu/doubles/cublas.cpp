// The least of cuBLAS. Like the real one, it launches a kernel of its own that no program has
// marked.
#include "gpu.hpp"

struct Handle {
  CUstream stream = nullptr;
};

extern "C" {
int cublasCreate_v2(Handle** handle);
int cublasSetStream_v2(Handle* handle, CUstream stream);
int cublasSgemm_v2(Handle* handle, int, int, int rows, int columns, int, const float*, const float*,
                   int, const float*, int, const float*, float*, int);
}

static std::pair<gpu::Nanos, std::function<void()>> prepare(void**, unsigned, unsigned) {
  return {100'000, [] {}};
}

int cublasCreate_v2(Handle** handle) { return *handle = new Handle, 0; }

int cublasSetStream_v2(Handle* handle, CUstream stream) { return handle->stream = stream, 0; }

int cublasSgemm_v2(Handle* handle, int, int, int rows, int columns, int, const float*, const float*,
                   int, const float*, int, const float*, float*, int) {
  static gpu::Kernel kernel = {"double_sgemm_nn", 64, prepare};
  return cuLaunchKernel(reinterpret_cast<CUfunction>(&kernel), rows, columns, 1, 64, 1, 1, 0,
                        handle->stream, nullptr, nullptr);
}
