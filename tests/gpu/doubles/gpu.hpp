// A CUDA driver with two imaginary GPUs, for tests only.
//
// Work gets its times when it is queued, as if each stream had a GPU to itself. Its effects happen
// only when the host waits for it, so a program that forgets to wait reads stale data. Using a
// handle or an address that is not live aborts.
//
// | Variable              | Effect                                                        |
// |-----------------------|---------------------------------------------------------------|
// | DOUBLE_DEVICES        | How many GPUs there are                                       |
// | DOUBLE_DRIFT_PPM      | How much faster GPU 0's clock runs, and how much slower 1's   |
// | DOUBLE_FAULT_AFTER_MS | From then on, events report a fault                           |
// | DOUBLE_HOLD_ANCHOR_MS | The profiler's second anchor takes this long                  |
// | DOUBLE_COUNTS         | A file that gets the number of calls of each function at exit |
#pragma once

#include <cuda.h>
#include <cupti_driver_cbid.h>

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace gpu {

// On the host's monotonic clock.
using Nanos = std::int64_t;

struct Kernel {
  const char* name;
  unsigned registers;
  // Takes a copy of the arguments, and gives the time that the launch takes and its effect.
  std::pair<Nanos, std::function<void()>> (*prepare)(void** arguments, unsigned grid,
                                                     unsigned block);
};

struct Work {
  enum Kind { KERNEL, FILL, TO_DEVICE, TO_HOST, ON_DEVICE, TO_PEER } kind;
  Nanos duration;
  std::function<void()> effect;
  std::size_t bytes = 0;
  const Kernel* kernel = nullptr;
  unsigned shape[6] = {};
  bool is_pageable = false;
};

}  // namespace gpu

struct CUgraph_st {
  std::vector<gpu::Work> nodes;
  bool is_invalid = false;
};

struct CUstream_st {
  CUcontext context;
  unsigned id;
  gpu::Nanos busy_until = 0;
  CUgraph capture = nullptr;
};

struct CUctx_st {
  int device;
  int retained = 0;
  // Goes up when the context is destroyed, which ends its events.
  int life = 0;
  CUstream default_stream = nullptr;
};

namespace gpu {

struct State {
  std::recursive_mutex mutex;
  bool is_initialised = false;
  CUctx_st contexts[2] = {{0}, {1}};
  std::vector<CUstream> streams;
  // By the time at which they are due.
  std::multimap<Nanos, std::function<void()>> effects;
  // Sizes by address.
  std::map<std::uintptr_t, std::size_t> device_memory, pinned_memory;
  std::map<std::string, long> counts;
};

// The CUPTI double's view of the driver.
struct Observer {
  virtual ~Observer() = default;
  virtual void enter(CUpti_driver_api_trace_cbid id, const void* parameters) = 0;
  virtual void leave(CUpti_driver_api_trace_cbid id, const void* parameters, CUresult result) = 0;
  virtual void queued(const Work& work, CUstream stream, Nanos start) = 0;
};

State& state();
Observer*& observer();
std::vector<CUcontext>& context_stack();
const Kernel* find_kernel(const std::string& name);

Nanos now();
long setting(const char* name, long otherwise);
void require(bool holds, const char* what);
CUcontext current();
CUstream new_stream(CUcontext context);
// The stream that a handle means on this thread; null if that needs a context and there is none.
CUstream resolve(CUstream handle);
// When something that is queued now would start.
Nanos next_start(CUstream stream);
CUresult enqueue(CUstream handle, Work work);
// Blocks until `time`, and lets everything take effect that is due by then.
CUresult wait_until(Nanos time);
// Aborts unless the bytes are inside one allocation.
void* device_pointer(CUdeviceptr address, std::size_t bytes);

// Runs the body of a function of the API.
CUresult call(const char* name, CUpti_driver_api_trace_cbid id, const void* parameters,
              const std::function<CUresult()>& body);

}  // namespace gpu

#define API_WITH(name, parameters, ...) \
  gpu::call(#name, CUPTI_DRIVER_TRACE_CBID_##name, parameters, [&]() -> CUresult __VA_ARGS__)
#define API(name, ...) API_WITH(name, nullptr, __VA_ARGS__)
