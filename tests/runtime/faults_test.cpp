// Failures of the OpenCL driver. This file's functions stand in front of the loader's, for the
// whole test program, and pass every call on unless a fault is due.
#include <dlfcn.h>

#include <atomic>

#include "backends/opencl/driver/api.h"
#include "tests/support/layers.h"

namespace {

/// The call of `function` that fails once `calls_left` others have gone through.
struct Fault {
  std::string_view function;
  std::atomic<int> calls_left = -1;
} fault;
/// To buffers, programs, kernels, queues and events.
std::atomic<long> references = 0;

/// If not 0, the most items in a work-group of a kernel that has local memory.
size_t items_with_local_memory = 0;

bool is_due(std::string_view function) {
  return function == fault.function && fault.calls_left-- == 0;
}

#define REAL(function) reinterpret_cast<decltype(&function)>(dlsym(RTLD_NEXT, #function))
#define CREATOR(Handle, function, parameters, ...)                        \
  Handle function parameters {                                            \
    static const auto real = REAL(function);                              \
    if (is_due(#function)) return *status = CL_OUT_OF_RESOURCES, nullptr; \
    Handle made = real(__VA_ARGS__, status);                              \
    references += made != nullptr ? 1 : 0;                                \
    return made;                                                          \
  }
#define ACTION(function, parameters, change, ...)      \
  cl_int function parameters {                         \
    static const auto real = REAL(function);           \
    if (is_due(#function)) return CL_OUT_OF_RESOURCES; \
    const cl_int status = real(__VA_ARGS__);           \
    references += status == CL_SUCCESS ? (change) : 0; \
    return status;                                     \
  }
#define COUNTED(Name, Handle)                  \
  ACTION(clRetain##Name, (Handle own), 1, own) \
  ACTION(clRelease##Name, (Handle own), -1, own)
#define WAITS cl_uint count, const cl_event *after, cl_event *event
#define COMMAND(function, parameters, ...) \
  ACTION(function, parameters, event != nullptr ? 1 : 0, __VA_ARGS__, count, after, event)

}  // namespace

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
CREATOR(cl_program, clCreateProgramWithSource,
        (cl_context c, cl_uint n, const char** text, const size_t* sizes, cl_int* status), c, n, text, sizes)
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
  if (is_due("clEnqueueMapBuffer")) return *status = CL_OUT_OF_RESOURCES, nullptr;
  references += event != nullptr ? 1 : 0;
  return real(q, m, b, f, o, n, count, after, event, status);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel k, cl_device_id d, cl_kernel_work_group_info name, size_t n, void* value,
                                size_t* size) {
  static const auto real = REAL(clGetKernelWorkGroupInfo);
  const cl_int status = real(k, d, name, n, value, size);
  cl_ulong local_bytes = 0;
  real(k, d, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, nullptr);
  if (name == CL_KERNEL_WORK_GROUP_SIZE && items_with_local_memory > 0 && local_bytes >= 256)
    *static_cast<size_t*>(value) = items_with_local_memory;
  return status;
}
}
// clang-format on

namespace ocellus::testing {
namespace {

using Faults = ::testing::TestWithParam<const char*>;
INSTANTIATE_TEST_SUITE_P(, Faults,
                         ::testing::Values("clCreateBuffer", "clCreateCommandQueue",
                                           "clCreateKernel", "clCreateProgramWithSource",
                                           "clBuildProgram", "clSetKernelArg", "clFlush",
                                           "clWaitForEvents", "clEnqueueNDRangeKernel",
                                           "clEnqueueWriteBuffer", "clEnqueueReadBuffer",
                                           "clEnqueueMarkerWithWaitList", "clEnqueueMapBuffer"),
                         [](const auto& test) { return std::string(test.param); });

TEST_P(Faults, EachGivesAnErrorLeaksNothingAndLeavesTheSessionUsable) {
  TestGraph test;
  const std::string twice = test.constant(f32({2, 2}, {2, 0, 0, 2}));
  test.output(
      test.add("MatMul", {test.add("MatMul", {test.input(f32({1, 2}, {1, 3})), twice}), twice}));
  const Model model = test.model();
  const ScratchFolder cache;
  const bool hits_builds = std::string_view(GetParam()).find("Program") != std::string_view::npos;
  int failures = 0;
  for (const Schedule schedule : {Schedule::Cpu, Schedule::Gpu}) {
    for (int call = 0; call == 0 || fault.calls_left < 0; ++call) {
      const long before = references;
      {
        std::optional<Session> session;
        const auto run = [&] {
          if (!session)
            session.emplace(model, SessionOptions{.cache_dir = hits_builds ? "" : cache.path(),
                                                  .schedule = schedule});
          EXPECT_TRUE(same(session->submit(test.feed()).get()[0], f32({1, 2}, {4, 12})));
        };
        fault.function = GetParam();
        fault.calls_left = call;
        const bool has_failed =
            fails_with([&] { run(), run(); }, {"OpenCL could not", "out of device resources"});
        fault.function = {};
        ASSERT_EQ(has_failed, fault.calls_left < 0) << "call " << call;
        failures += has_failed ? 1 : 0;
        run();
      }
      ASSERT_EQ(references, before) << "call " << call;
    }
  }
  EXPECT_GT(failures, 0);
}

TEST(SmallDevice, AKernelThatIsTooLargeIsScheduledAgainAlone) {
  TestGraph test;
  const std::string x = test.add("Softmax", {test.input(random_tensor({3, 1000}, 1))});
  test.output(test.add("GaussianPyramid",
                       {test.add("Reshape", {x, test.constant(i64({1, 30, 100, 1}))})}, {}));
  test.graph.nodes.back().outputs.emplace_back("halved");
  test.output("halved");
  std::vector<Tensor> results;
  std::string sources[2];
  for (const size_t most : {0, 24}) {
    items_with_local_memory = most;
    sources[most > 0 ? 1 : 0] =
        log_of([&] { results = test.run(on_opencl(Schedule::Gpu)); }, LogLevel::Debug);
    items_with_local_memory = 0;
    EXPECT_TRUE(all_agree(results, test.run(on_reference())));
  }
  EXPECT_EQ(sources[0].find("KERNEL(16)"), std::string::npos);
  const std::string last_program = sources[1].substr(sources[1].rfind("#define KERNEL("));
  EXPECT_NE(last_program.find("KERNEL(16)"), std::string::npos);
  EXPECT_NE(last_program.find("KERNEL(128)"), std::string::npos);
}

}  // namespace
}  // namespace ocellus::testing
