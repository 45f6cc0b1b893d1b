// A CUPTI for the driver's double. It fills buffers with NVIDIA's record types, and leaves walking
// them, and naming functions, to the real library, which can do that much without a GPU.
//
// As the real one does, it keeps back a buffer that has unfinished work, and delivers later ones.
// The count `records` tells how many it has made.
//
// | Variable                 | Effect                                          |
// |--------------------------|-------------------------------------------------|
// | DOUBLE_CUPTI_TAKEN       | Another tool has subscribed                     |
// | DOUBLE_CUPTI_VERSION     | The version that it claims                      |
// | DOUBLE_CUPTI_DROPS       | It drops this many kernels' records             |
// | DOUBLE_CUPTI_EARLY       | It places work this many nanoseconds early      |
// | DOUBLE_CUPTI_RUNTIME     | It reports launches as calls of the runtime API |
// | DOUBLE_CUPTI_BUFFER      | How many records it puts in a buffer            |
// | DOUBLE_CUPTI_FATAL_AT    | It shuts itself down at this kernel             |
// | DOUBLE_CUPTI_FLUSH_FAILS | A flush that is not forced fails                |
#include <cupti.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <set>
#include <thread>
#include <utility>

#include "gpu.hpp"

namespace {

// The decoder reads the records of every release in one way.
#define SAME(field) (offsetof(Old, field) == offsetof(New, field))
template <typename Old, typename New>
constexpr bool same_place = SAME(start) && SAME(end) && SAME(deviceId) && SAME(streamId) &&
                            SAME(correlationId);
template <typename Old, typename New = CUpti_ActivityKernel10>
constexpr bool same_kernel = same_place<Old, New>&& SAME(gridX) && SAME(blockZ) && SAME(name);
template <typename Old, typename New>
constexpr bool same_transfer = same_place<Old, New>&& SAME(bytes);
static_assert(same_kernel<CUpti_ActivityKernel8> && same_kernel<CUpti_ActivityKernel9>);
static_assert(same_transfer<CUpti_ActivityMemcpy5, CUpti_ActivityMemcpy6>);
static_assert(same_transfer<CUpti_ActivityMemcpyPtoP3, CUpti_ActivityMemcpyPtoP4>);
static_assert(same_transfer<CUpti_ActivityMemset3, CUpti_ActivityMemset4>);

static_assert(offsetof(CUpti_ActivityMemcpy5, srcKind) == 5 &&
              offsetof(CUpti_ActivityMemcpy6, dstKind) == 6);

struct Record {
  gpu::Nanos completes;
  // Gives the bytes, with times or with zeros.
  std::function<std::string(bool is_complete)> bytes;
};

struct Buffer {
  std::uint8_t* start = nullptr;
  std::size_t size = 0;
  std::vector<Record> records;
  std::string bytes;
};

template <typename T>
std::string bytes_of(const T& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

struct Cupti final : gpu::Observer {
  std::mutex mutex;
  CUpti_CallbackFunc subscriber = nullptr;
  std::set<CUpti_CallbackId> callbacks;
  bool reports_fatal_errors = false;
  std::set<CUpti_ActivityKind> kinds;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  CUpti_TimestampCallbackFunc clock = [] { return static_cast<std::uint64_t>(gpu::now()); };
  std::pair<gpu::Nanos, std::uint64_t> origin;
  bool has_system_thread_ids = false;
  std::vector<Buffer> buffers;
  // By default few, so that work and its call often come in different buffers.
  std::size_t records_in_buffer = gpu::setting("DOUBLE_CUPTI_BUFFER", 7);
  long until_fatal = gpu::setting("DOUBLE_CUPTI_FATAL_AT", 0);
  bool has_shut_down = false;
  std::uint32_t correlations = 0;
  long to_drop = gpu::setting("DOUBLE_CUPTI_DROPS", 0);
  std::size_t dropped = 0;
  long records_made = 0;

  static thread_local std::uint32_t correlation;
  static thread_local std::uint64_t call_start;

  // Both clocks at one moment: the closest of a few tries.
  std::pair<gpu::Nanos, std::uint64_t> read_clocks() const {
    std::map<gpu::Nanos, std::pair<gpu::Nanos, std::uint64_t>> by_spread;
    for (int attempt = 0; attempt < 5; ++attempt) {
      const gpu::Nanos before = gpu::now();
      const std::uint64_t reading = clock();
      by_spread.emplace(gpu::now() - before, std::pair(before, reading));
    }
    return by_spread.begin()->second;
  }

  // Like the real one, it interpolates a GPU's times onto the client's clock.
  std::pair<std::uint64_t, std::uint64_t> convert(gpu::Nanos start, gpu::Nanos duration) const {
    const auto [now, reading] = read_clocks();
    const double rate =
        static_cast<double>(reading - origin.second) / static_cast<double>(now - origin.first);
    const auto ticks = [&](gpu::Nanos time) {
      return origin.second +
             static_cast<std::int64_t>(static_cast<double>(time - origin.first) * rate);
    };
    return {ticks(start), ticks(start + duration)};
  }

  void store(Record record) {
    if (buffers.empty() || buffers.back().records.size() == records_in_buffer) {
      Buffer& buffer = buffers.emplace_back();
      std::size_t max_records = 0;
      request(&buffer.start, &buffer.size, &max_records);
    }
    buffers.back().records.push_back(std::move(record));
    ++records_made;
  }

  // Forgets all that it was told, as `cuptiFinalize` does.
  void shut_down() {
    CUpti_StateData data = {};
    data.notification.result = CUPTI_ERROR_HARDWARE;
    data.notification.message = "the double\nfails";
    if (reports_fatal_errors)
      subscriber(nullptr, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
    has_shut_down = true, subscriber = nullptr, origin = {};
    callbacks.clear(), kinds.clear(), buffers.clear();
  }

  void call_back(CUpti_ApiCallbackSite site, CUpti_CallbackId id, const void* parameters,
                 CUresult* result) {
    std::unique_lock lock(mutex);
    const CUpti_CallbackFunc callback = callbacks.count(id) == 1 ? subscriber : nullptr;
    lock.unlock();
    const CUpti_CallbackData data = {site,           "", parameters, result,     nullptr,
                                     gpu::current(), 1,  nullptr,    correlation};
    if (callback != nullptr) callback(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  }

  void enter(CUpti_driver_api_trace_cbid id, const void* parameters) override {
    call_back(CUPTI_API_ENTER, id, parameters, nullptr);
    const std::lock_guard lock(mutex);
    correlation = ++correlations;
    call_start = clock();
  }

  void leave(CUpti_driver_api_trace_cbid id, const void* parameters, CUresult result) override {
    std::unique_lock lock(mutex);
    const auto thread =
        static_cast<std::uint32_t>(has_system_thread_ids ? gettid() : pthread_self());
    CUpti_ActivityAPI call = {CUPTI_ACTIVITY_KIND_DRIVER,           id,     call_start,  clock(),
                              static_cast<std::uint32_t>(getpid()), thread, correlation, result};
    if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel &&
        gpu::setting("DOUBLE_CUPTI_RUNTIME", 0) != 0) {
      call.kind = CUPTI_ACTIVITY_KIND_RUNTIME;
      call.cbid = CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000;
    }
    if (kinds.count(CUpti_ActivityKind{call.kind}) == 1)
      store({0, [=](bool) { return bytes_of(call); }});
    lock.unlock();
    call_back(CUPTI_API_EXIT, id, parameters, &result);
  }

  template <typename T>
  void add(T record, CUpti_ActivityKind kind, CUstream stream, gpu::Nanos start,
           gpu::Nanos duration) {
    record.kind = kind;
    record.deviceId = stream->context->device;
    record.contextId = 40 + stream->context->device;
    record.streamId = stream->id;
    record.correlationId = correlation;
    const auto bytes = [=](bool is_complete) mutable {
      const auto times = convert(start - gpu::setting("DOUBLE_CUPTI_EARLY", 0), duration);
      record.start = is_complete ? times.first : 0;
      record.end = is_complete ? times.second : 0;
      return bytes_of(record);
    };
    if (kinds.count(kind) == 1) store({start + duration, bytes});
  }

  void queued(const gpu::Work& work, CUstream stream, gpu::Nanos start) override {
    const std::lock_guard lock(mutex);
    if (work.kind == gpu::Work::KERNEL && --until_fatal == 0) {
      shut_down();
    } else if (work.kind == gpu::Work::KERNEL && to_drop > 0) {
      --to_drop, ++dropped;
    } else if (work.kind == gpu::Work::KERNEL) {
      CUpti_ActivityKernel10 kernel = {};
      const auto shape = [&](int at) { return static_cast<std::int32_t>(work.shape[at]); };
      kernel.gridX = shape(0), kernel.gridY = shape(1), kernel.gridZ = shape(2);
      kernel.blockX = shape(3), kernel.blockY = shape(4), kernel.blockZ = shape(5);
      kernel.name = work.kernel->name;
      add(kernel, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, stream, start, work.duration);
    } else if (work.kind == gpu::Work::FILL) {
      CUpti_ActivityMemset4 fill = {};
      fill.bytes = work.bytes;
      add(fill, CUPTI_ACTIVITY_KIND_MEMSET, stream, start, work.duration);
    } else if (work.kind == gpu::Work::TO_PEER) {
      CUpti_ActivityMemcpyPtoP4 copy = {};
      copy.bytes = work.bytes, copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
      add(copy, CUPTI_ACTIVITY_KIND_MEMCPY2, stream, start, work.duration);
    } else {
      CUpti_ActivityMemcpy6 copy = {};
      copy.bytes = work.bytes;
      copy.copyKind = work.kind == gpu::Work::TO_DEVICE ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
                      : work.kind == gpu::Work::TO_HOST ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOH
                                                        : CUPTI_ACTIVITY_MEMCPY_KIND_DTOD;
      const auto host = work.is_pageable ? CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE
                                         : CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
      copy.srcKind = work.kind == gpu::Work::TO_DEVICE ? host : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
      copy.dstKind = work.kind == gpu::Work::TO_HOST ? host : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
      add(copy, CUPTI_ACTIVITY_KIND_MEMCPY, stream, start, work.duration);
    }
  }

  // The buffers that can go, filled. One with unfinished work stays, unless it is forced.
  std::vector<Buffer> take_buffers(bool is_forced) {
    const std::lock_guard driver(gpu::state().mutex);
    const std::lock_guard lock(mutex);
    gpu::state().counts["records"] = records_made;
    const gpu::Nanos now = gpu::now();
    const auto is_complete = [&](const Record& record) { return record.completes <= now; };
    std::vector<Buffer> taken, kept;
    for (Buffer& buffer : buffers) {
      const bool can_go =
          is_forced || std::all_of(buffer.records.begin(), buffer.records.end(), is_complete);
      (can_go ? taken : kept).push_back(std::move(buffer));
    }
    buffers = std::move(kept);
    for (Buffer& buffer : taken) {
      // A kind that the client did not ask for.
      CUpti_ActivityOverhead3 overhead = {};
      overhead.kind = CUPTI_ACTIVITY_KIND_OVERHEAD;
      buffer.bytes = bytes_of(overhead);
      for (const Record& record : buffer.records) {
        // A GPU's records are read through the driver, so they end with it.
        if (gpu::state().is_initialised || record.completes == 0)
          buffer.bytes += record.bytes(is_complete(record));
      }
    }
    return taken;
  }

  void deliver(const Buffer& buffer) const {
    gpu::require(reinterpret_cast<std::uintptr_t>(buffer.start) % 8 == 0 &&
                     buffer.size >= buffer.bytes.size(),
                 "a bad buffer");
    std::copy(buffer.bytes.begin(), buffer.bytes.end(), buffer.start);
    complete(nullptr, 0, buffer.start, buffer.size, buffer.bytes.size());
  }
};

thread_local std::uint32_t Cupti::correlation;
thread_local std::uint64_t Cupti::call_start;

Cupti& cupti = *new Cupti;

template <typename Change>
CUptiResult locked(Change change) {
  const std::lock_guard lock(cupti.mutex);
  change();
  return CUPTI_SUCCESS;
}

void* real(const char* name) {
  static void* const library = dlopen(REAL_CUPTI, RTLD_NOW | RTLD_LOCAL);
  gpu::require(library != nullptr, "the real CUPTI is not installed");
  return dlsym(library, name);
}

}  // namespace

#define REAL(name) reinterpret_cast<decltype(&(name))>(real(#name))

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t used, CUpti_Activity** record) {
  return REAL(cuptiActivityGetNextRecord)(buffer, used, record);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  return REAL(cuptiGetCallbackName)(domain, id, name);
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  return REAL(cuptiGetResultString)(result, text);
}

CUptiResult cuptiGetVersion(uint32_t* version) {
  return *version = gpu::setting("DOUBLE_CUPTI_VERSION", CUPTI_API_VERSION), CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* device) {
  return *device = context->device, CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void*) {
  if (cupti.subscriber != nullptr || gpu::setting("DOUBLE_CUPTI_TAKEN", 0) != 0) {
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&cupti);
  return locked(
      [&] { cupti.subscriber = callback, cupti.has_shut_down = false, gpu::observer() = &cupti; });
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  return locked([] { cupti.subscriber = nullptr, cupti.callbacks.clear(); });
}

CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
    return locked([] { cupti.reports_fatal_errors = true; });
  }
  gpu::require(domain == CUPTI_CB_DOMAIN_DRIVER_API, "a callback is not the driver's");
  return locked([&] { cupti.callbacks.insert(id); });
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  gpu::require(cupti.kinds.empty(), "the clock is set after records have begun");
  gpu::require(cupti.origin.first == 0, "the clock is set twice");
  return locked([&] { cupti.clock = clock, cupti.origin = cupti.read_clocks(); });
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  return locked(
      [&] { cupti.has_system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM; });
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  return locked([&] { cupti.request = request, cupti.complete = complete; });
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  gpu::require(kind != CUPTI_ACTIVITY_KIND_KERNEL, "this kind would make kernels run one by one");
  return locked([&] { cupti.kinds.insert(kind); });
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  return locked([&] { cupti.kinds.erase(kind); });
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  if (cupti.has_shut_down) return CUPTI_ERROR_NOT_INITIALIZED;
  if (flag == 0 && gpu::setting("DOUBLE_CUPTI_FLUSH_FAILS", 0) != 0) return CUPTI_ERROR_UNKNOWN;
  const auto buffers = cupti.take_buffers(flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  // The real one may call back on a thread of its own.
  std::thread([&] {
    for (const Buffer& buffer : buffers) cupti.deliver(buffer);
  }).join();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  return locked([&] { *dropped = std::exchange(cupti.dropped, 0); });
}
