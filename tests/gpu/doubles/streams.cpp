// Streams, events and the capture of graphs.
#include <algorithm>
#include <set>
#include <utility>

#include "gpu.hpp"

// The name that drivers have had from the start. The header now gives it to its second version.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end);

using gpu::current;
using gpu::resolve;
using gpu::state;

struct CUevent_st {
  CUcontext context;
  int life;
  bool has_timing;
  bool is_captured = false;
  gpu::Nanos completes = 0;
};

static std::set<CUevent>& events() {
  static auto* const live = new std::set<CUevent>;
  return *live;
}

static thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUevent_st& live(CUevent event) {
  gpu::require(events().count(event) == 1, "an event is not live");
  gpu::require(event->life == event->context->life, "an event is used after its context ended");
  return *event;
}

static CUresult status_of(CUevent event) {
  static const gpu::Nanos first_asked = gpu::now();
  const long fault_after = gpu::setting("DOUBLE_FAULT_AFTER_MS", -1);
  if (fault_after >= 0 && gpu::now() - first_asked >= fault_after * 1'000'000) {
    return CUDA_ERROR_ILLEGAL_ADDRESS;
  }
  // Every capture is taken to be global: a query from any thread breaks it, unless that opted out.
  CUresult result = CUDA_SUCCESS;
  for (CUstream stream : state().streams) {
    if (stream->capture != nullptr &&
        (live(event).is_captured || capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED)) {
      stream->capture->is_invalid = true;
      result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
  }
  if (live(event).is_captured) return CUDA_ERROR_CAPTURED_EVENT;
  return result == CUDA_SUCCESS && event->completes > gpu::now() ? CUDA_ERROR_NOT_READY : result;
}

// How much longer an event takes. Only the profiler's thread opts out of captures.
static gpu::Nanos hold_up() {
  if (capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) return 0;
  static int anchors = 0;
  return ++anchors == 2 ? gpu::setting("DOUBLE_HOLD_ANCHOR_MS", 0) * 1'000'000 : 0;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return API(cuStreamCreate, {
    gpu::require(flags == CU_STREAM_NON_BLOCKING, "a stream would wait for the default one");
    if (current() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
    return *stream = gpu::new_stream(current()), CUDA_SUCCESS;
  });
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return API(cuStreamDestroy_v2, {
    auto& streams = state().streams;
    streams.erase(std::find(streams.begin(), streams.end(), resolve(stream)));
    delete stream;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return API(cuStreamGetCtx, {
    if (resolve(stream) == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
    return *context = resolve(stream)->context, CUDA_SUCCESS;
  });
}

CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  return API(cuStreamGetId, { return *id = resolve(stream)->id, CUDA_SUCCESS; });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return API(cuStreamSynchronize, { return gpu::wait_until(resolve(stream)->busy_until); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return API(cuStreamWaitEvent, {
    gpu::Nanos& busy_until = resolve(stream)->busy_until;
    return busy_until = std::max(busy_until, live(event).completes), CUDA_SUCCESS;
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return API(cuEventCreate, {
    if (current() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
    *event = new CUevent_st{current(), current()->life, (flags & CU_EVENT_DISABLE_TIMING) == 0};
    return events().insert(*event), CUDA_SUCCESS;
  });
}

CUresult cuEventDestroy_v2(CUevent event) {
  return API(cuEventDestroy_v2, {
    events().erase(&live(event));
    delete event;
    return CUDA_SUCCESS;
  });
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  return API(cuEventRecord, {
    CUstream stream = resolve(handle);
    if (stream == nullptr || stream->context != live(event).context)
      return CUDA_ERROR_INVALID_HANDLE;
    event->is_captured = stream->capture != nullptr;
    event->completes = stream->busy_until = gpu::next_start(stream) + hold_up();
    return CUDA_SUCCESS;
  });
}

CUresult cuEventQuery(CUevent event) {
  return API(cuEventQuery, { return status_of(event); });
}

CUresult cuEventSynchronize(CUevent event) {
  return API(cuEventSynchronize, { return gpu::wait_until(live(event).completes); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return API(cuEventElapsedTime, {
    for (CUevent event : {start, end}) {
      if (!live(event).has_timing || event->completes == 0) return CUDA_ERROR_INVALID_HANDLE;
      if (const CUresult status = status_of(event); status != CUDA_SUCCESS) return status;
    }
    if (start->context != end->context) return CUDA_ERROR_INVALID_HANDLE;
    const double drift = static_cast<double>(gpu::setting("DOUBLE_DRIFT_PPM", 50)) * 1e-6;
    const double rate = start->context->device == 0 ? 1 + drift : 1 - drift;
    *milliseconds =
        static_cast<float>(static_cast<double>(end->completes - start->completes) * rate / 1e6);
    return CUDA_SUCCESS;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return API(cuThreadExchangeStreamCaptureMode,
             { return std::swap(*mode, capture_mode), CUDA_SUCCESS; });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return API(cuStreamIsCapturing, {
    if (resolve(stream) == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
    *status = resolve(stream)->capture == nullptr ? CU_STREAM_CAPTURE_STATUS_NONE
                                                  : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode) {
  return API(cuStreamBeginCapture_v2,
             { return resolve(stream)->capture = new CUgraph_st, CUDA_SUCCESS; });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return API(cuStreamEndCapture, {
    *graph = std::exchange(resolve(stream)->capture, nullptr);
    return (*graph)->is_invalid ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
  });
}
