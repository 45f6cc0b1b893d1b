// The kernels that the double can run. ECAL's are its real source, one thread after another.
#include <cmath>

#include "gpu.hpp"

namespace {

struct Index {
  unsigned x;
};
Index blockIdx, blockDim, threadIdx;

using std::exp, std::fabs, std::fmax, std::fmin, std::hypot, std::log, std::nan, std::sqrt;
#define __device__  // NOLINT(bugprone-reserved-identifier)
#define __global__  // NOLINT(bugprone-reserved-identifier)
#pragma GCC diagnostic ignored "-Wmissing-declarations"
#include "kernels.cu"

using Prepared = std::pair<gpu::Nanos, std::function<void()>>;

template <typename T>
T argument(void** arguments, int position) {
  return *static_cast<T*>(arguments[position]);
}

template <typename T>
T* items(CUdeviceptr address, unsigned count) {
  return static_cast<T*>(gpu::device_pointer(address, count * sizeof(T)));
}

template <auto KERNEL>
Prepared prepare_ecal(void** arguments, unsigned grid, unsigned block) {
  const auto conditions = argument<CUdeviceptr>(arguments, 0);
  const auto digis = argument<CUdeviceptr>(arguments, 1);
  const auto hits = argument<CUdeviceptr>(arguments, 2);
  const auto channels = argument<unsigned>(arguments, 3);
  const auto run = [=] {
    blockDim.x = block;
    for (blockIdx.x = 0; blockIdx.x < grid; ++blockIdx.x) {
      for (threadIdx.x = 0; threadIdx.x < block; ++threadIdx.x) {
        KERNEL(items<Conditions>(conditions, 2), items<Digi>(digis, channels),
               items<Hit>(hits, channels), channels);
      }
    }
  };
  return {1'000'000, run};
}

Prepared prepare_spin(void** arguments, unsigned, unsigned) {
  return {argument<gpu::Nanos>(arguments, 0), [] {}};
}

// ECAL's are given the most registers that a compiler could choose.
constexpr gpu::Kernel KERNELS[] = {
    {"ecal_multifit", 255, prepare_ecal<ecal_multifit>},
    {"ecal_timing", 255, prepare_ecal<ecal_timing>},
    {"spin", 16, prepare_spin},
    {"_ZN5queue5blockIfEEvy", 16, prepare_spin},
};

}  // namespace

const gpu::Kernel* gpu::find_kernel(const std::string& name) {
  for (const Kernel& kernel : KERNELS) {
    if (name == kernel.name) return &kernel;
  }
  return nullptr;
}
