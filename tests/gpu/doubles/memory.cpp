// Allocations, copies and fills.
#include <cupti.h>

#include <cstdlib>
#include <cstring>

#include "gpu.hpp"

using gpu::device_pointer;
using gpu::state;
using gpu::Work;

// About ten gigabytes a second.
static gpu::Nanos time_for(std::size_t bytes) { return 2000 + static_cast<gpu::Nanos>(bytes / 10); }

static CUresult allocate(CUdeviceptr* address, std::size_t bytes) {
  if (bytes > std::size_t{1} << 30) return CUDA_ERROR_OUT_OF_MEMORY;
  // As doubles these bytes are not numbers, so reading them before they are written shows.
  *address = reinterpret_cast<CUdeviceptr>(std::memset(std::malloc(bytes + 1), 0xff, bytes));
  state().device_memory[*address] = bytes;
  return CUDA_SUCCESS;
}

static void release(std::map<std::uintptr_t, std::size_t>& memory, std::uintptr_t address) {
  gpu::require(memory.erase(address) == 1, "memory is freed that is not live");
  std::free(reinterpret_cast<void*>(address));
}

static bool is_pinned(const void* pointer) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  auto after = state().pinned_memory.upper_bound(address);
  return after != state().pinned_memory.begin() &&
         (--after, address < after->first + after->second);
}

static CUresult copy_on_devices(Work::Kind kind, CUdeviceptr to, CUdeviceptr from,
                                std::size_t bytes, CUstream stream) {
  const auto copy = [=] {
    std::memcpy(device_pointer(to, bytes), device_pointer(from, bytes), bytes);
  };
  return gpu::enqueue(stream, {kind, time_for(bytes), copy, bytes});
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  const cuMemAlloc_v2_params parameters = {address, bytes};
  return API_WITH(cuMemAlloc_v2, &parameters, { return allocate(address, bytes); });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  const cuMemAllocAsync_params parameters = {address, bytes, stream};
  return API_WITH(cuMemAllocAsync, &parameters, { return allocate(address, bytes); });
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  const cuMemFree_v2_params parameters = {address};
  return API_WITH(cuMemFree_v2, &parameters,
                  { return release(state().device_memory, address), CUDA_SUCCESS; });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  const cuMemFreeAsync_params parameters = {address, stream};
  return API_WITH(cuMemFreeAsync, &parameters, {
    state().effects.emplace(gpu::resolve(stream)->busy_until,
                            [=] { release(state().device_memory, address); });
    return CUDA_SUCCESS;
  });
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned) {
  return API(cuMemHostAlloc, {
    *pointer = std::malloc(bytes);
    return state().pinned_memory[reinterpret_cast<std::uintptr_t>(*pointer)] = bytes, CUDA_SUCCESS;
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return API(cuMemFreeHost, {
    return release(state().pinned_memory, reinterpret_cast<std::uintptr_t>(pointer)), CUDA_SUCCESS;
  });
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return API(cuMemcpyHtoDAsync_v2, {
    // Pageable memory is read at once, and pinned memory only when the copy runs.
    const std::string staged(static_cast<const char*>(from), is_pinned(from) ? 0 : bytes);
    const auto copy = [=] {
      gpu::require(staged.size() == bytes || is_pinned(from), "a copy outlives its source");
      std::memcpy(device_pointer(to, bytes), staged.empty() ? from : staged.data(), bytes);
    };
    return gpu::enqueue(
        stream, {Work::TO_DEVICE, time_for(bytes), copy, bytes, nullptr, {}, !is_pinned(from)});
  });
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return API(cuMemcpyDtoHAsync_v2, {
    const auto copy = [=] { std::memcpy(to, device_pointer(from, bytes), bytes); };
    const CUresult result = gpu::enqueue(
        stream, {Work::TO_HOST, time_for(bytes), copy, bytes, nullptr, {}, !is_pinned(to)});
    // A copy to pageable memory blocks, whatever its name.
    return result != CUDA_SUCCESS || is_pinned(to)
               ? result
               : gpu::wait_until(gpu::resolve(stream)->busy_until);
  });
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return API(cuMemcpyDtoDAsync_v2,
             { return copy_on_devices(Work::ON_DEVICE, to, from, bytes, stream); });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes,
                           CUstream stream) {
  return API(cuMemcpyPeerAsync,
             { return copy_on_devices(Work::TO_PEER, to, from, bytes, stream); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return API(cuMemsetD8Async, {
    const auto fill = [=] { std::memset(device_pointer(to, bytes), value, bytes); };
    return gpu::enqueue(stream, {Work::FILL, time_for(bytes), fill, bytes});
  });
}

// What code that is built for per-thread default streams calls. Null is then its thread's stream.
extern "C" CUresult cuMemsetD8Async_ptsz(CUdeviceptr, unsigned char, size_t, CUstream);
CUresult cuMemsetD8Async_ptsz(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return cuMemsetD8Async(to, value, bytes, stream == nullptr ? CU_STREAM_PER_THREAD : stream);
}
