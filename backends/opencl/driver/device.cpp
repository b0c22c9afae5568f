#include "backends/opencl/driver/device.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "backends/driver_life.h"
#include "backends/opencl/driver/host_limits.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/system/environment.h"
#include "graph/base/text.h"

namespace ocellus {
namespace opencl {
namespace {

std::string_view explain(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE: return "the device is not available";
    case CL_COMPILER_NOT_AVAILABLE: return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "out of device memory";
    case CL_OUT_OF_RESOURCES: return "out of device resources";
    case CL_OUT_OF_HOST_MEMORY: return "out of host memory";
    case CL_INVALID_BUFFER_SIZE: return "the buffer is too large for the device";
    case CL_INVALID_WORK_GROUP_SIZE: return "the work-group is too large for the device";
    default: return "the driver reported a failure";
  }
}

DeviceKind kind_of(cl_device_type type) {
  if ((type & CL_DEVICE_TYPE_CPU) != 0) return DeviceKind::Cpu;
  return (type & CL_DEVICE_TYPE_GPU) != 0 ? DeviceKind::Gpu : DeviceKind::Other;
}

/// Why Ocellus's kernels cannot run on it, if they cannot.
std::optional<std::string> why_unusable(const Device& device) {
  const std::string name = fmt::format("{} ({})", device.info.name, device.info.platform);
  // Mesa's Clover stays at 1.1.
  for (const std::string& version : {device.handle.getInfo<CL_DEVICE_VERSION>(),
                                     device.handle.getInfo<CL_DEVICE_OPENCL_C_VERSION>()}) {
    for (const std::string_view old :
         {"OpenCL 1.0", "OpenCL 1.1", "OpenCL C 1.0", "OpenCL C 1.1"}) {
      if (version.starts_with(old))
        return fmt::format("{} has only {}, and Ocellus needs a driver with 1.2", name, old);
    }
  }
  if (device.handle.getInfo<CL_DEVICE_AVAILABLE>() == CL_FALSE) return name + " is not available";
  if (device.handle.getInfo<CL_DEVICE_COMPILER_AVAILABLE>() == CL_FALSE)
    return name + " has no compiler";
  return std::nullopt;
}

/// Why a driver offers no device, if we can see that.
std::optional<Error> why_idle(const cl::Platform& platform) {
  const std::string name = platform.getInfo<CL_PLATFORM_NAME>();
  const Quirks quirks = quirks_of({.kind = DeviceKind::Cpu, .platform = name});
  if (!quirks.setup.enabling_variable.empty() && !os::variable(quirks.setup.enabling_variable)) {
    return Error(ErrorCode::Device,
                 fmt::format("the OpenCL driver {} lists no GPU until {} names its kind: {}", name,
                             quirks.setup.enabling_variable, quirks.setup.enabling_advice));
  }
  try {
    check_driver_folder(quirks, 1);
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

struct DeviceSearch {
  std::vector<Device> devices;
  /// What keeps other devices off that list.
  std::vector<std::string> obstacles;
  ErrorCode code = ErrorCode::Device;  ///< Io if a folder is among those.

  [[noreturn]] void fail_with(const std::string& message) const {
    std::vector<std::string> lines = {message};
    lines.insert(lines.end(), obstacles.begin(), obstacles.end());
    throw Error(code, join(lines, "\n"));
  }
};

/// Throws if there is no device although a driver is installed, and we can see why.
DeviceSearch find_devices() {
  check_not_forked();
  check_driver_settings();
  // A driver's first query starts it up, which not all do safely from two threads.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::vector<cl::Platform> platforms;
  // It fails when no driver is installed, and then there are none.
  if (has_loader()) cl::Platform::get(&platforms);
  DeviceSearch found;
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> handles;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &handles);
    for (const cl::Device& handle : handles) {
      const Device device = describe_device(handle);
      const std::optional<std::string> reason = why_unusable(device);
      reason ? found.obstacles.push_back(*reason) : found.devices.push_back(device);
    }
    if (const std::optional<Error> error = handles.empty() ? why_idle(platform) : std::nullopt) {
      found.obstacles.emplace_back(error->what());
      if (error->code() == ErrorCode::Io) found.code = ErrorCode::Io;
    }
  }
  if (found.obstacles.empty()) return found;
  if (found.devices.empty()) found.fail_with("no OpenCL device can be used:");
  // The CPU would otherwise stand in for a GPU unnoticed.
  static bool has_warned = false;
  const auto is_gpu = [](const Device& device) { return device.info.kind == DeviceKind::Gpu; };
  if (std::ranges::none_of(found.devices, is_gpu) && !std::exchange(has_warned, true)) {
    for (const std::string& obstacle : found.obstacles) log_warning(obstacle);
  }
  return found;
}

/// A GPU before a CPU, a discrete one before an integrated one, then the larger.
auto merit(const Device& device) {
  return std::tuple(
      -static_cast<int>(device.info.kind),
      device.handle.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == CL_FALSE,
      device.info.compute_units * device.handle.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>());
}

}  // namespace

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  throw DriverError(
      status, fmt::format("OpenCL could not {}: {} (status {})", action, explain(status), status));
}

bool hits_every_kernel(const Error& error) {
  const auto* reported = dynamic_cast<const DriverError*>(&error);
  if (reported == nullptr) return error.code() == ErrorCode::Io;
  // Not CL_OUT_OF_RESOURCES, which is also how a driver refuses a kernel with too many registers.
  return reported->status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
         reported->status == CL_OUT_OF_HOST_MEMORY || reported->status == CL_DEVICE_NOT_AVAILABLE;
}

bool Device::has_extension(std::string_view name) const {
  const std::string all = fmt::format(" {} ", handle.getInfo<CL_DEVICE_EXTENSIONS>());
  return !name.empty() && all.find(fmt::format(" {} ", name)) != std::string::npos;
}

cl::Platform platform_of(const cl::Device& handle) {
  // The query gives a raw handle in OpenCL-CLHPP before 2023.12.14, and a cl::Platform from then
  // on.
  return cl::Platform(handle.getInfo<CL_DEVICE_PLATFORM>());
}

Device describe_device(const cl::Device& handle) {
  const cl::Platform platform = platform_of(handle);
  return {handle,
          {handle.getInfo<CL_DEVICE_NAME>(), kind_of(handle.getInfo<CL_DEVICE_TYPE>()),
           platform.getInfo<CL_PLATFORM_NAME>(), handle.getInfo<CL_DRIVER_VERSION>(),
           handle.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(),
           static_cast<int64_t>(handle.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>()),
           handle.getInfo<CL_DEVICE_VENDOR>()}};
}

Device device_of(const cl::CommandQueue& queue) {
  Device device = describe_device(queue.getInfo<CL_QUEUE_DEVICE>());
  if (const auto reason = why_unusable(device)) throw Error(ErrorCode::Device, *reason);
  return device;
}

Device choose_device(const std::string& wanted) {
  size_t position = 0;
  const char* end = wanted.data() + wanted.size();
  const auto parsed = std::from_chars(wanted.data(), end, position);
  const bool by_position = parsed.ec == std::errc() && parsed.ptr == end;
  if (!by_position && !wanted.empty() && wanted != "gpu" && wanted != "cpu") {
    fail(ErrorCode::InvalidInput, "unknown device '{}': use gpu, cpu, reference or an index",
         wanted);
  }
  const DeviceSearch found = find_devices();
  std::vector<Device> devices = found.devices;
  if (devices.empty()) {
    fail(ErrorCode::Device,
         "no OpenCL device was found: install your GPU's OpenCL driver, or PoCL for the CPU "
         "(pocl-opencl-icd), or choose the slow device 'reference'");
  }
  std::string present;
  for (size_t i = 0; i < devices.size(); ++i)
    present += fmt::format("\n  {}: {}", i, devices[i].info.name);
  if (by_position) {
    if (position < devices.size()) return devices[position];
    found.fail_with(
        fmt::format("there is no OpenCL device {}; these are present:{}", position, present));
  }
  const DeviceKind kind = wanted == "gpu" ? DeviceKind::Gpu : DeviceKind::Cpu;
  std::erase_if(devices,
                [&](const Device& device) { return !wanted.empty() && device.info.kind != kind; });
  if (devices.empty())
    found.fail_with(
        fmt::format("there is no OpenCL {} device; these are present:{}", wanted, present));
  return std::ranges::max(devices, {}, merit);
}

Capabilities query_capabilities(const Device& device) {
  const cl::Device& handle = device.handle;
  cl_uint width = std::clamp<cl_uint>(handle.getInfo<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>(), 4, 16);
#ifdef __x86_64__
  // A width past the processor's would spill every register tile, so the driver is not trusted
  // alone.
  if (device.info.kind == DeviceKind::Cpu && !__builtin_cpu_supports("avx512f"))
    width = std::min<cl_uint>(width, 8);
#endif
  const size_t items = std::min(handle.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(),
                                handle.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>()[0]);
  const Quirks quirks = quirks_of(device.info);
  cl_uint wave_size = 32;
  if (device.has_extension(quirks.sub_groups.wave_extension))
    check(handle.getInfo(quirks.sub_groups.wave_query, &wave_size), "ask about the device");
  const bool has_sub_groups = device.has_extension(quirks.sub_groups.extension);
  if (has_sub_groups && quirks.sub_groups.sizes_query != 0) {
    std::vector<size_t> sizes;
    check(handle.getInfo(quirks.sub_groups.sizes_query, &sizes), "ask about the device");
    if (!sizes.empty()) wave_size = static_cast<cl_uint>(std::ranges::min(sizes));
  }
  // The bindings lack this query's type.
  size_t texels = 0;
  if (handle.getInfo<CL_DEVICE_IMAGE_SUPPORT>() == CL_TRUE)
    handle.getInfo(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE, &texels);
  return {
      .kind = device.info.kind,
      .compute_units = device.info.compute_units,
      .memory = {.address_bits = handle.getInfo<CL_DEVICE_ADDRESS_BITS>(),
                 .max_buffer_bytes =
                     static_cast<int64_t>(handle.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()),
                 .has_local = handle.getInfo<CL_DEVICE_LOCAL_MEM_TYPE>() == CL_LOCAL,
                 .local_bytes = static_cast<int64_t>(handle.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()),
                 .image_texels = static_cast<int64_t>(std::min<size_t>(texels, INT32_MAX))},
      .groups = {.max_size = static_cast<int64_t>(std::bit_floor(items)),
                 .wave_size = wave_size,
                 .has_sub_groups = has_sub_groups},
      .floats = {.vector_width = std::bit_floor(width),
                 .has_f64 = handle.getInfo<CL_DEVICE_DOUBLE_FP_CONFIG>() != 0,
                 .has_halves = device.has_extension("cl_khr_fp16"),
                 .divides_exactly = (handle.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() &
                                     CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0}};
}

}  // namespace opencl

std::vector<DeviceInfo> list_devices() {
  const DriverCall call;
  std::vector<DeviceInfo> list;
  for (const opencl::Device& device : opencl::find_devices().devices) list.push_back(device.info);
  return list;
}

}  // namespace ocellus
