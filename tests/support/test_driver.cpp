#include "tests/support/test_driver.h"

#include <CL/opencl.hpp>
#include <array>
#include <thread>

#include "graph/base/system/environment.h"
#include "tests/support/system.h"

namespace {

ocellus::testing::TestDriver& settings = ocellus::testing::driver;
/// Read at the start, so that only a process which is started after it is set has it.
const std::optional<std::string> kFatalCall =
    ocellus::os::variable(ocellus::testing::kFatalCallVariable);

bool is_misbehaving() {
  return !settings.failing_function.empty() || !settings.answers.empty() ||
         settings.items_with_local_memory > 0 || settings.edit_source ||
         settings.after_sizing_binary;
}

bool is_due(std::string_view function) {
  if (function == kFatalCall) ocellus::testing::crash();
  if (function != settings.failing_function) return false;
  const int left = settings.calls_left--;
  return left <= 0 && left > -settings.failures;
}

/// A program that is loaded from its binary no longer has its source.
std::string newest_source;

/// From its entry point's source, since PoCL 6 reports 0 for every kernel.
size_t local_bytes_of(cl_kernel handle) {
  const cl::Kernel kernel(handle, /*retainObject=*/true);
  const std::string& source = newest_source;
  const size_t start = source.find(" " + kernel.getInfo<CL_KERNEL_FUNCTION_NAME>() + "(");
  constexpr std::string_view kDeclaration = "__local float8 scratch[";
  const size_t found = source.find(kDeclaration, start);
  if (found >= source.find("\n}", start)) return 0;
  return sizeof(cl_float8) * std::stoul(source.substr(found + kDeclaration.size()));
}

template <class Real, class Handle>
cl_int answer_query(Real real, Handle handle, cl_uint query, size_t room, void* value,
                    size_t* size) {
  const auto found = settings.answers.find(query);
  if (found == settings.answers.end()) return real(handle, query, room, value, size);
  const std::string& bytes = found->second;
  if (value != nullptr && room < bytes.size()) return CL_INVALID_VALUE;
  if (value != nullptr) bytes.copy(static_cast<char*>(value), bytes.size());
  if (size != nullptr) *size = bytes.size();
  return CL_SUCCESS;
}

struct EditedSource {
  explicit EditedSource(std::string source) : text(std::move(source)) {
    while (text.ends_with(ocellus::testing::kEndlessSource))
      std::this_thread::sleep_for(std::chrono::hours(1));
    if (settings.edit_source) settings.edit_source(text);
    if (settings.items_with_local_memory > 0) newest_source = text;
    strings[0] = text.c_str();
  }

  std::string text;
  std::array<const char*, 1> strings{};
};

#define REAL(function) \
  reinterpret_cast<decltype(&function)>(ocellus::testing::real_opencl_function(#function))
#define CREATOR(Handle, function, parameters, ...)                            \
  Handle function parameters {                                                \
    static const auto real = REAL(function);                                  \
    if (is_due(#function)) return *status = settings.failing_status, nullptr; \
    Handle made = real(__VA_ARGS__, status);                                  \
    settings.references += made != nullptr ? 1 : 0;                           \
    return made;                                                              \
  }
#define ACTION(function, parameters, change, ...)               \
  cl_int function parameters {                                  \
    static const auto real = REAL(function);                    \
    if (is_due(#function)) return settings.failing_status;      \
    const cl_int status = real(__VA_ARGS__);                    \
    settings.references += status == CL_SUCCESS ? (change) : 0; \
    return status;                                              \
  }
#define COUNTED(Name, Handle)                  \
  ACTION(clRetain##Name, (Handle own), 1, own) \
  ACTION(clRelease##Name, (Handle own), -1, own)
#define WAITS cl_uint count, const cl_event *after, cl_event *event
#define COMMAND(function, parameters, ...) \
  ACTION(function, parameters, event != nullptr ? 1 : 0, __VA_ARGS__, count, after, event)

}  // namespace

namespace ocellus::testing {

PretendedDevice::PretendedDevice(const std::string& platform, const std::string& name) {
  // The loader must have met the real platforms first.
  cl_uint count = 0;
  clGetPlatformIDs(0, nullptr, &count);
  answer_text(CL_PLATFORM_NAME, platform);
  answer_text(CL_DEVICE_NAME, name);
  answer_text(CL_DEVICE_VENDOR, "");
}

PretendedDevice::~PretendedDevice() {
  driver.answers.clear();
  driver.lists_no_devices = false;
  driver.edit_source = {};
}

}  // namespace ocellus::testing

// clang-format off
extern "C" {
COUNTED(MemObject, cl_mem)
COUNTED(Program, cl_program)
COUNTED(Kernel, cl_kernel)
COUNTED(CommandQueue, cl_command_queue)
COUNTED(Event, cl_event)
CREATOR(cl_mem, clCreateBuffer, (cl_context c, cl_mem_flags f, size_t n, void* p, cl_int* status), c, f, n, p)
CREATOR(cl_command_queue, clCreateCommandQueue,
        (cl_context c, cl_device_id d, cl_command_queue_properties p, cl_int* status), c, d, p)
CREATOR(cl_kernel, clCreateKernel, (cl_program p, const char* name, cl_int* status), p, name)
CREATOR(cl_mem, clCreateImage, (cl_context c, cl_mem_flags f, const cl_image_format* form, const cl_image_desc* size,
                                void* p, cl_int* status), c, f, form, size, p)
CREATOR(cl_program, clCreateProgramWithSource,
        (cl_context c, cl_uint, const char** text, const size_t* sizes, cl_int* status),
        c, 1, EditedSource({text[0], sizes[0]}).strings.data(), nullptr)
CREATOR(cl_program, clCreateProgramWithBinary,
        (cl_context c, cl_uint n, const cl_device_id* d, const size_t* sizes, const unsigned char** code,
         cl_int* each, cl_int* status), c, n, d, sizes, code, each)
ACTION(clBuildProgram, (cl_program p, cl_uint n, const cl_device_id* d, const char* options,
                        void (*notify)(cl_program, void*), void* data), 0, p, n, d, options, notify, data)
ACTION(clSetKernelArg, (cl_kernel k, cl_uint i, size_t n, const void* value), 0, k, i, n, value)
ACTION(clFlush, (cl_command_queue q), 0, q)
ACTION(clWaitForEvents, (cl_uint n, const cl_event* events), 0, n, events)
COMMAND(clEnqueueNDRangeKernel, (cl_command_queue q, cl_kernel k, cl_uint n, const size_t* o,
                                 const size_t* g, const size_t* l, WAITS), q, k, n, o, g, l)
COMMAND(clEnqueueWriteBuffer,
        (cl_command_queue q, cl_mem m, cl_bool b, size_t o, size_t n, const void* p, WAITS), q, m, b, o, n, p)
COMMAND(clEnqueueReadBuffer,
        (cl_command_queue q, cl_mem m, cl_bool b, size_t o, size_t n, void* p, WAITS), q, m, b, o, n, p)
COMMAND(clEnqueueMarkerWithWaitList, (cl_command_queue q, WAITS), q)

void* clEnqueueMapBuffer(cl_command_queue q, cl_mem m, cl_bool b, cl_map_flags f, size_t o, size_t n, WAITS,
                         cl_int* status) {
  static const auto real = REAL(clEnqueueMapBuffer);
  if (is_due("clEnqueueMapBuffer")) return *status = settings.failing_status, nullptr;
  settings.references += event != nullptr ? 1 : 0;
  return real(q, m, b, f, o, n, count, after, event, status);
}

cl_int clGetPlatformInfo(cl_platform_id p, cl_platform_info name, size_t n, void* value, size_t* size) {
  static const auto real = REAL(clGetPlatformInfo);
  return answer_query(real, p, name, n, value, size);
}

cl_int clGetDeviceInfo(cl_device_id d, cl_device_info name, size_t n, void* value, size_t* size) {
  static const auto real = REAL(clGetDeviceInfo);
  if (name == CL_DEVICE_VENDOR_ID && value != nullptr && is_misbehaving())
    return *static_cast<cl_uint*>(value) = 0x7e57, CL_SUCCESS;
  return answer_query(real, d, name, n, value, size);
}

cl_int clGetProgramInfo(cl_program p, cl_program_info name, size_t n, void* value, size_t* size) {
  static const auto real = REAL(clGetProgramInfo);
  const cl_int status = real(p, name, n, value, size);
  if (name == CL_PROGRAM_BINARY_SIZES && value != nullptr && settings.after_sizing_binary)
    settings.after_sizing_binary();
  return status;
}

cl_int clGetDeviceIDs(cl_platform_id p, cl_device_type type, cl_uint n, cl_device_id* devices, cl_uint* count) {
  static const auto real = REAL(clGetDeviceIDs);
  return settings.lists_no_devices ? CL_DEVICE_NOT_FOUND : real(p, type, n, devices, count);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel k, cl_device_id d, cl_kernel_work_group_info name, size_t n, void* value,
                                size_t* size) {
  static const auto real = REAL(clGetKernelWorkGroupInfo);
  const cl_int status = real(k, d, name, n, value, size);
  if (name == CL_KERNEL_WORK_GROUP_SIZE && settings.items_with_local_memory > 0 && local_bytes_of(k) >= 256)
    *static_cast<size_t*>(value) = settings.items_with_local_memory;
  return status;
}
}
// clang-format on
