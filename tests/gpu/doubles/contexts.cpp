// Devices and contexts.
#include <cstdio>
#include <cstdlib>

#include "gpu.hpp"

using gpu::context_stack;
using gpu::current;
using gpu::state;

static long devices() { return gpu::setting("DOUBLE_DEVICES", 2); }

// The real driver, too, is of no use once its handler of `exit` has run.
static void shut_down() {
  const std::lock_guard lock(state().mutex);
  state().is_initialised = false;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  switch (error) {
#define NAME(code) \
  case code:       \
    *name = #code; \
    return CUDA_SUCCESS
    NAME(CUDA_ERROR_INVALID_CONTEXT);
    NAME(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    NAME(CUDA_ERROR_NO_DEVICE);
    NAME(CUDA_ERROR_NOT_INITIALIZED);
    default:
      *name = nullptr;
      return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuGetErrorString(CUresult error, const char** text) { return cuGetErrorName(error, text); }

CUresult cuInit(unsigned) {
  return API(cuInit, {
    if (devices() == 0) return CUDA_ERROR_NO_DEVICE;
    if (!state().is_initialised) std::atexit(shut_down);
    state().is_initialised = true;
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceGetCount(int* count) {
  return API(cuDeviceGetCount, { return *count = static_cast<int>(devices()), CUDA_SUCCESS; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return API(cuDeviceGet, {
    *device = ordinal;
    return ordinal < devices() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  return API(cuDeviceGetName,
             { return std::snprintf(name, length, "test double, not a GPU"), CUDA_SUCCESS; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return API(cuDeviceGetAttribute, {
    // GPU 0 is like an H100, and GPU 1 like a T4 without memory pools.
    switch (attribute) {
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return *value = device == 0 ? 9 : 7, CUDA_SUCCESS;
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return *value = device == 0 ? 0 : 5, CUDA_SUCCESS;
      case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
        return *value = device == 0 ? 1 : 0, CUDA_SUCCESS;
      default:
        return CUDA_ERROR_INVALID_VALUE;
    }
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return API(cuDevicePrimaryCtxRetain, {
    *context = &state().contexts[device];
    ++(*context)->retained;
    return CUDA_SUCCESS;
  });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return API(cuDevicePrimaryCtxRelease_v2, {
    CUctx_st& context = state().contexts[device];
    gpu::require(context.retained > 0, "a context is released too often");
    if (--context.retained == 0) ++context.life;
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return API(cuCtxGetCurrent, { return *context = current(), CUDA_SUCCESS; });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return API(cuCtxSetCurrent, { return context_stack().back() = context, CUDA_SUCCESS; });
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return API(cuCtxPushCurrent_v2, {
    gpu::require(context->retained > 0, "a context is not live");
    context_stack().push_back(context);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  return API(cuCtxPopCurrent_v2, {
    gpu::require(context_stack().size() > 1, "a context is popped that was not pushed");
    *context = current();
    context_stack().pop_back();
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return API(cuCtxGetDevice, {
    if (current() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
    return *device = current()->device, CUDA_SUCCESS;
  });
}

CUresult cuCtxSynchronize() {
  return API(cuCtxSynchronize, {
    gpu::Nanos latest = 0;
    for (CUstream stream : state().streams) {
      if (stream->context == current()) latest = std::max(latest, stream->busy_until);
    }
    return gpu::wait_until(latest);
  });
}

// NVRTC looks for the driver's cache of compiled code here.
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }
