#include "backends/opencl/link/persistent_source.h"

#include <algorithm>

#include "backends/opencl/driver/embedded.h"
#include "backends/opencl/emit/source.h"
#include "backends/opencl/emit/syntax.h"
#include "backends/opencl/link/stage_format.h"
#include "backends/opencl/schedule/launch_bounds.h"
#include "graph/base/text.h"
#include "graph/planner/memory.h"

namespace ocellus::opencl {
namespace {

void define_table(Source& source, size_t buffers) {
  for (const auto& [name, value] : {std::pair<const char*, int64_t>("STAGE_LENGTH", kStageLength),
                                    {"STAGE_CASE", kStageCase},
                                    {"STAGE_GROUPS", kStageGroups},
                                    {"STAGE_ORDER", kStageOrder},
                                    {"STAGE_TENSOR_COUNT", kStageTensorCount},
                                    {"STAGE_TENSORS", kStageTensors},
                                    {"TENSOR_WORDS", kTensorWords},
                                    {"LINE_BYTES", kFetchedLineBytes},
                                    {"JOINS_PREVIOUS", kJoinsPrevious},
                                    {"AWAITS_ITSELF", kAwaitsItself},
                                    {"FETCHES_WEIGHTS", kFetchesWeights},
                                    {"COUNTER_WORDS", kCounterWords},
                                    {"MOST_WORDS", kMostQueuedWords},
                                    {"FIRST_CLOCK", kFirstClockWord},
                                    {"BUFFER_COUNT", buffers}})
    source.define(name, value);
  source.define("TENSOR(type, i)",
                fmt::format("((__global type*)(buffers[stage[STAGE_TENSORS + TENSOR_WORDS * i]] + "
                            "(size_t)stage[STAGE_TENSORS + TENSOR_WORDS * i + 1] * {}))",
                            kPoolAlignment));
  std::vector<std::string> parameters;
  std::vector<std::string> starts;
  for (size_t i = 0; i < buffers; ++i) {
    parameters.push_back(fmt::format("__global char* b{0}, uint offset{0}", i));
    starts.push_back(fmt::format("b{0} + (size_t)offset{0} * {1}", i, kPoolAlignment));
  }
  source.define("BUFFER_PARAMETERS", join(parameters));
  source.define("BUFFERS", join(starts));
}

std::string size_in_stage(const StageCase& kernel, size_t number) {
  return fmt::format("stage[{}]", kStageTensors + kTensorWords * kernel.tensors.size() + number);
}

/// Up to the arguments that say which item it is.
std::string start_of_call(const StageCase& kernel) {
  std::vector<std::string> arguments;
  for (const DataType type : kernel.tensors)
    arguments.push_back(fmt::format("TENSOR({}, {})", storage_type(type), arguments.size()));
  for (size_t k = 0; k < kernel.sizes; ++k) arguments.push_back("(int)" + size_in_stage(kernel, k));
  return fmt::format("k{}_run({}", kernel.function, join(arguments));
}

std::string for_cpu(Source& source, const std::vector<StageCase>& cases) {
  source.open(
      "INLINE void run_item(__global const uint* stage, __global char* const* buffers, uint item)");
  source.open("switch (stage[STAGE_CASE])");
  for (const StageCase& kernel : cases)
    source.line("case {}: {}, item, 0, 0); break;", kernel.function, start_of_call(kernel));
  source.close();
  source.close();
  return source.finish(embedded_file("link/persistent_cpu.cl"));
}

void write_share(Source& source, const StageCase& kernel) {
  const Needs& needs = kernel.needs;
  source.open("NO_UNROLL for (; group < stage[STAGE_GROUPS]; group += stride)");
  if (needs.group_size == kFullGroupSize) {
    source.line("{}, group, member, scratch, done, awaited);", start_of_call(kernel));
    source.line("awaited = 0;");
    if (needs.local_bytes > 0)
      source.line("if (group + stride < stage[STAGE_GROUPS]) barrier(CLK_LOCAL_MEM_FENCE);");
  } else {
    source.line("const uint item = group * GROUP_SIZE + member;");
    source.line("if (item < {0}) {1}, item / {2}, item % {2}, 0, 0, 0);",
                size_in_stage(kernel, kernel.sizes), start_of_call(kernel), needs.group_size);
  }
  source.close();
}

std::string for_gpu(Source& source, const std::vector<StageCase>& cases) {
  Needs all;
  source.open(
      "INLINE void run_share(__local const uint* stage, __global char* __local* buffers, uint "
      "group, uint stride, uint member, __local void* scratch, volatile __global uint* done, "
      "uint awaited)");
  source.open("switch (stage[STAGE_CASE])");
  for (const StageCase& kernel : cases) {
    all.add_memory(kernel.needs);
    source.line("case {}:", kernel.function);
    write_share(source, kernel);
    source.line("break;");
  }
  source.close();
  source.close();
  source.define("GROUP_SIZE", kFullGroupSize);
  source.define("DECLARE_SCRATCH", declare_scratch(all));
  source.define("SCRATCH", all.local_bytes > 0 ? "scratch" : "0");
  return source.finish(embedded_file("link/work_queue.cl"));
}

}  // namespace

std::string persistent_source(const std::vector<StageCase>& cases, size_t buffers,
                              const Target& target) {
  Source source;
  define_table(source, buffers);
  return target.has_cpu_style() ? for_cpu(source, cases) : for_gpu(source, cases);
}

}  // namespace ocellus::opencl
