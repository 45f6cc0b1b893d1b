// The queues and the clock behind the API.
#include "gpu.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>

namespace gpu {

// From a call to the start of its work on an idle stream.
constexpr Nanos LATENCY = 5000;

State& state() {
  // Never destroyed, because handlers of `exit` still call the driver.
  static State* const only = new State;
  return *only;
}

Observer*& observer() {
  static Observer* only = nullptr;
  return only;
}

std::vector<CUcontext>& context_stack() {
  thread_local auto* const stack = new std::vector<CUcontext>{nullptr};
  return *stack;
}

Nanos now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

long setting(const char* name, long otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::strtol(text, nullptr, 10);
}

void require(bool holds, const char* what) {
  if (!holds) {
    std::fprintf(stderr, "the driver's double: %s\n", what);
    std::abort();
  }
}

CUcontext current() { return context_stack().back(); }

CUstream new_stream(CUcontext context) {
  static unsigned next_id = 7;
  return state().streams.emplace_back(new CUstream_st{context, next_id++});
}

CUstream resolve(CUstream handle) {
  if (handle != nullptr && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
    const auto& live = state().streams;
    require(std::find(live.begin(), live.end(), handle) != live.end(), "a stream is not live");
    return handle;
  }
  if (current() == nullptr) return nullptr;
  thread_local CUstream per_thread[2] = {};
  CUstream& stream =
      handle == CU_STREAM_PER_THREAD ? per_thread[current()->device] : current()->default_stream;
  if (stream == nullptr) stream = new_stream(current());
  return stream;
}

Nanos next_start(CUstream stream) { return std::max(stream->busy_until, now() + LATENCY); }

CUresult enqueue(CUstream handle, Work work) {
  CUstream stream = resolve(handle);
  if (stream == nullptr || (stream->context != current() && work.kind != Work::TO_PEER)) {
    return CUDA_ERROR_INVALID_CONTEXT;
  }
  if (stream->capture != nullptr) {
    stream->capture->nodes.push_back(std::move(work));
    return CUDA_SUCCESS;
  }
  const Nanos start = next_start(stream);
  stream->busy_until = start + work.duration;
  if (observer() != nullptr) observer()->queued(work, stream, start);
  state().effects.emplace(stream->busy_until, std::move(work.effect));
  return CUDA_SUCCESS;
}

CUresult wait_until(Nanos time) {
  state().mutex.unlock();
  std::this_thread::sleep_for(std::chrono::nanoseconds(time - now()));
  state().mutex.lock();
  for (auto& effects = state().effects; !effects.empty() && effects.begin()->first <= time;) {
    effects.extract(effects.begin()).mapped()();
  }
  return CUDA_SUCCESS;
}

void* device_pointer(CUdeviceptr address, std::size_t bytes) {
  auto after = state().device_memory.upper_bound(address);
  require(after != state().device_memory.begin(), "an address is not the device's");
  const auto [start, size] = *--after;
  require(address + bytes <= start + size, "an access leaves its allocation");
  return reinterpret_cast<void*>(address);
}

CUresult call(const char* name, CUpti_driver_api_trace_cbid id, const void* parameters,
              const std::function<CUresult()>& body) {
  if (observer() != nullptr) observer()->enter(id, parameters);
  std::unique_lock lock(state().mutex);
  ++state().counts[name];
  const bool may_run = state().is_initialised || id == CUPTI_DRIVER_TRACE_CBID_cuInit;
  const CUresult result = may_run ? body() : CUDA_ERROR_NOT_INITIALIZED;
  state().counts["errors"] +=
      static_cast<int>(result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY);
  lock.unlock();
  if (observer() != nullptr) observer()->leave(id, parameters, result);
  return result;
}

__attribute__((destructor)) static void write_counts() {
  if (const char* path = std::getenv("DOUBLE_COUNTS")) {
    std::ofstream file(path);
    for (const auto& [name, count] : state().counts) file << name << ' ' << count << '\n';
  }
}

}  // namespace gpu
