#include "backends/opencl/driver/probes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>

#include "backends/opencl/driver/ceilings.h"
#include "backends/opencl/driver/embedded.h"
#include "backends/opencl/driver/host_limits.h"
#include "backends/opencl/driver/process/pool.h"
#include "backends/opencl/driver/process/wire.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/system/machine.h"

namespace ocellus::opencl {
namespace {

/// A kernel called "probe". It is given zeroed words, and each item that finds all its results
/// right adds 1 to the first.
struct Probe {
  std::string_view feature;
  std::vector<std::string_view> files;
  size_t group_size = 32;
  size_t groups = 1;
  Build build = Build::Plain;
  std::string macros;

  std::string source() const {
    std::string text = fmt::format("{}{}", macros, embedded_file("helpers/prelude.cl"));
    for (const std::string_view file : files) text += embedded_file(file);
    return text;
  }
  std::string job() const { return to_wire(source(), build, group_size, groups); }
};

/// Empty if it passes. Else it completes "... are not used".
std::string run_probe(Context& context, const std::string& job) {
  ProgramRequest request;
  size_t group_size = 0;
  size_t groups = 0;
  from_wire(job, request.source, request.how, group_size, groups);
  try {
    std::array<cl_uint, 128> words{};
    const cl::Buffer buffer = context.allocate(sizeof words);
    auto kernel = create<cl::Kernel>("create a kernel", context.program_for(request), "probe");
    const cl::CommandQueue& queue = context.queue();
    check(queue.enqueueWriteBuffer(buffer, CL_TRUE, 0, sizeof words, words.data()),
          "upload a tensor");
    check(kernel.setArg(0, buffer), "set an argument");
    context.launch(queue, kernel, {groups * group_size, group_size});
    check(queue.enqueueReadBuffer(buffer, CL_TRUE, 0, sizeof words, words.data()),
          "download a tensor");
    return words[0] == groups * group_size ? "" : ", since they gave a wrong result";
  } catch (const Error& error) {
    if (hits_every_kernel(error)) throw;
    return fmt::format(": {}", error.what());
  }
}

/// What is known of a device's probes. One that has not run yet is taken to pass, and noted. So one
/// walk through the decisions finds all that can run side by side.
class Verdicts {
 public:
  explicit Verdicts(Context& context) : context_(context) {}

  const Device& device() const { return context_.device(); }
  bool passes(const Probe& probe) {
    std::string job = probe.job();
    if (const auto known = problems_.find(job); known != problems_.end()) {
      if (!known->second.empty())
        warnings_.push_back(fmt::format("{} are not used{}", probe.feature, known->second));
      return known->second.empty();
    }
    const Hash key = context_.key_of("result of " + probe.source());
    const DiskCache& cache = context_.cache();
    if (cache.is_enabled() ? cache.find(EntryKind::Probe, key).empty()
                           : !has_passed(identity(), key)) {
      wanted_.push_back(std::move(job));
      keys_.push_back(key);
    }
    return true;
  }
  /// Whether the last walk took nothing for granted.
  bool are_complete() const { return wanted_.empty(); }
  void run_wanted() {
    context_.run_jobs(kProbeTask, wanted_, [&](size_t i, const std::string& problem) {
      if (problem.empty()) {
        context_.cache().store(EntryKind::Probe, keys_[i], bytes_of("right"));
        mark_passed(identity(), keys_[i]);
      }
      problems_[wanted_[i]] = problem;
      return problem.empty();
    });
    wanted_.clear();
    keys_.clear();
    warnings_.clear();
  }
  void warn() const {
    for (const std::string& warning : warnings_) log_warning(warning);
  }

 private:
  std::string identity() const { return address_of_device(device().handle).identity; }

  Context& context_;
  std::map<std::string, std::string> problems_;  ///< By job.
  std::vector<std::string> wanted_;
  std::vector<Hash> keys_;  ///< Of those.
  std::vector<std::string> warnings_;
};

/// As 10 * major + minor, or 0 for a device without PTX.
int64_t query_ptx_generation(const Device& device, const Quirks& quirks) {
  cl_uint major = 0;
  cl_uint minor = 0;
  if (quirks.ptx.generation_query == 0 ||
      device.handle.getInfo(quirks.ptx.generation_query, &major) != CL_SUCCESS ||
      device.handle.getInfo(quirks.ptx.generation_query + 1, &minor) != CL_SUCCESS)
    return 0;
  return 10 * major + minor;
}

/// Sets what a device of that generation can do through inline PTX.
void probe_ptx(Verdicts& verdicts, const Quirks& quirks, const SessionOptions& options,
               int64_t generation, bool has_integer_layers, Capabilities& device) {
  if (generation < kPtxWithAcquire) return;
  device.ptx.generation = generation >= kPtxWithCopies ? kPtxWithCopies
                          : generation >= kPtxWithMatrices && !quirks.ptx.emulates_first_matrices
                              ? kPtxWithMatrices
                              : kPtxWithAcquire;
  const std::string macros =
      fmt::format("#define HAS_PTX\n#define PTX_GENERATION {}\n", device.ptx.generation);
  device.ptx.is_available =
      verdicts.passes({.feature = "tensor cores and other PTX instructions",
                       .files = {"helpers/halves.cl", "helpers/bytes.cl", "helpers/warps.cl",
                                 "kernels/tensor_cores/fragments.cl", "kernels/pipelined/copies.cl",
                                 "kernels/tensor_cores/probe.cl"},
                       .macros = macros});
  if (!device.ptx.is_available) return;
  device.ptx.has_tensor_cores = device.ptx.has_mma() && options.precision != Precision::Fp32;
  // It has more groups than can run at once.
  device.groups.can_wait =
      options.chains && quirks.launches.allows_persistent_kernels &&
      verdicts.passes({.feature = "persistent kernels",
                       .files = {"helpers/waiting.cl", "helpers/waiting_probe.cl"},
                       .groups = static_cast<size_t>(40 * device.compute_units),
                       .macros = macros});
  if ((device.ptx.has_tensor_cores || has_integer_layers) &&
      generation == quirks.ptx.generation_with_warpgroups &&
      verdicts.passes(
          {.feature = "warpgroup products",
           .files = {"helpers/halves.cl", "helpers/patched_ptx.cl", "kernels/pipelined/copies.cl",
                     "kernels/pipelined/warpgroups.cl", "kernels/pipelined/probe.cl"},
           .group_size = 128,
           .build = Build::PatchedPtx,
           .macros = macros}))
    device.ptx.warpgroup_local_bytes = quirks.ptx.warpgroup_local_bytes;
}

/// Bytes a second for each compute unit, by a large copy. It is rounded to half an octave, so that
/// noise seldom changes a plan.
std::string measure_bandwidth(Context& context, const std::string& job) {
  const Target target = target_from_wire(job, context.device().info);
  const double measured = 1e9 * measure_ceilings(context, target).gigabytes_per_second /
                          static_cast<double>(target.device.compute_units);
  return to_wire(std::exp2(std::round(2 * std::log2(measured)) / 2));
}

double find_bandwidth(Context& context, const Target& target) {
  const Hash key = context.key_of("the bandwidth of a compute unit");
  double rate = UnitRates().bytes_per_second;
  if (const auto entry = context.cache().find(EntryKind::Probe, key); entry.size() == sizeof rate) {
    std::memcpy(&rate, entry.data(), sizeof rate);
    return rate;
  }
  const auto keep = [&](size_t, const std::string& output) {
    from_wire(output, rate);
    context.cache().store(EntryKind::Probe, key, std::as_bytes(std::span(&rate, 1)));
    return true;
  };
  try {
    context.run_jobs(kBandwidthTask, std::array{target_to_wire(target)}, keep);
  } catch (const DriverError& error) {
    // The model may well need less memory than the copy does.
    log_info(fmt::format("the bandwidth is not measured: {}", error.what()));
  }
  return rate;
}

/// The most terms that an x86 host has an instruction for. A driver may know too little of
/// it, and a kernel that it cannot run would end the process.
int64_t host_dot_terms([[maybe_unused]] Instructions allowed, [[maybe_unused]] int64_t width) {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2")) return 1;
  const bool has_vnni =
      width == 16 ? __builtin_cpu_supports("avx512vnni") : __builtin_cpu_supports("avxvnni");
  return allowed == Instructions::Best && has_vnni ? 4 : 2;
#else
  return 1;
#endif
}

/// Whether the host is an Arm processor with sdot.
bool host_has_signed_dots() {
#if defined(__aarch64__) && defined(__linux__)
  // Linux emulates this read, and gives what all of the cores have.
  constexpr int kDotProductField = 44;
  std::uint64_t features = 0;
  __asm__("mrs %0, ID_AA64ISAR0_EL1" : "=r"(features));
  return (features >> kDotProductField & 15) != 0;
#else
  return false;
#endif
}

DotCapabilities probe_host_dots(Verdicts& verdicts, Instructions allowed, int64_t width) {
  const auto passes = [&](int64_t terms, std::string_view macros = "") {
    return verdicts.passes(
        {.feature = terms == 4 ? "products of bytes" : "products of shorts",
         .files = {"kernels/contraction/host_dots.cl", "kernels/contraction/dots_probe.cl"},
         .group_size = 1,
         .macros = fmt::format("{}#define TERMS {}\n#define WIDTH {}\n", macros, terms, width)});
  };
  // Without sdot, Arm multiplies floats in fewer instructions than shorts.
  if (allowed == Instructions::Best && width == 4 && host_has_signed_dots() &&
      passes(4, "#define HAS_SIGNED_DOTS\n"))
    return {.terms = 4, .form = ByteDots::Neon, .is_signed = true};
  const auto has = [&](int64_t terms) {
    return terms <= host_dot_terms(allowed, width) && width >= 8 && passes(terms);
  };
  return {.terms = !has(2) ? 1 : has(4) ? 4 : 2};
}

/// Which forms of cl_khr_integer_dot_product are instructions. A driver may list the extension and
/// emulate them all, which is slower than multiplying floats.
cl_device_integer_dot_product_acceleration_properties_khr accelerated_dots(const Device& device) {
  cl_device_integer_dot_product_acceleration_properties_khr forms{};
  const bool is_known =
      device.has_extension("cl_khr_integer_dot_product") &&
      clGetDeviceInfo(device.handle(),
                      CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR,
                      sizeof forms, &forms, nullptr) == CL_SUCCESS;
  return is_known ? forms : decltype(forms){};
}

/// Takes the first product of bytes that the device offers and gets right. A CPU that stands in for
/// a GPU has the portable one, which no GPU would gain by.
void probe_byte_dots(Verdicts& verdicts, Target& target, int64_t ptx_generation) {
  const Device& device = verdicts.device();
  const auto khronos = accelerated_dots(device);
  const bool is_mobile = target.style == Schedule::Mobile;
  for (const auto& [form, is_offered, is_signed] :
       {std::tuple(ByteDots::Ptx, ptx_generation >= kPtxWithByteDots, false),
        {ByteDots::Khronos, khronos.accumulating_saturating_mixed_signedness_accelerated != 0,
         false},
        {ByteDots::Khronos, khronos.accumulating_saturating_signed_accelerated != 0, true},
        {ByteDots::Accumulating, device.has_extension("cl_arm_integer_dot_product_accumulate_int8"),
         true},
        {ByteDots::Separate, device.has_extension("cl_arm_integer_dot_product_int8"), true},
        {ByteDots::Portable, device.info.kind == DeviceKind::Cpu, is_mobile}}) {
    Target tried = target;
    tried.device.dots.terms = 4;
    tried.device.dots.form = form;
    tried.device.dots.is_signed = is_signed;
    if (is_offered &&
        verdicts.passes(
            {.feature = "products of bytes",
             .files = {"kernels/contraction/byte_dots.cl", "kernels/contraction/dots_probe.cl"},
             .group_size = 1,
             .macros = macros_of(tried) + "#define TERMS 4\n#define WIDTH 4\n"})) {
      target = tried;
      return;
    }
  }
}

/// All but its bandwidth.
Target decide_target(Verdicts& verdicts, const SessionOptions& options, bool has_integer_layers) {
  Quirks quirks = quirks_of(verdicts.device().info);
  // The rest is for the frames of the kernel and of the driver.
  quirks.hardware.stack_bytes = std::min(quirks.hardware.stack_bytes, thread_stack_bytes() / 2);
  Capabilities device = query_capabilities(verdicts.device());
  const int64_t generation =
      options.schedule == Schedule::Automatic ? query_ptx_generation(verdicts.device(), quirks) : 0;
  probe_ptx(verdicts, quirks, options, generation, has_integer_layers, device);
  if (device.kind == DeviceKind::Cpu && options.instructions == Instructions::Avx2)
    device.floats.vector_width = std::min<int64_t>(device.floats.vector_width, 8);
  Target target = make_target(device, quirks, options.schedule, options.precision);
  if (has_integer_layers && options.instructions != Instructions::Portable) {
    if (!target.has_cpu_style()) {
      probe_byte_dots(verdicts, target, generation);
    } else if (quirks.compiler.takes_host_instructions) {
      target.device.dots =
          probe_host_dots(verdicts, options.instructions, device.floats.vector_width);
    }
  }
  target.forced_family = options.kernel_family;
  target.checks_itself = options.self_check == SelfCheck::Automatic
                             ? !quirks.is_tested
                             : options.self_check == SelfCheck::Always;
  // On a CPU a work-group is a thread.
  if (device.kind == DeviceKind::Cpu && target.has_cpu_style())
    target.device.groups.can_wait = options.chains && quirks.launches.allows_persistent_kernels;
  target.splits_launches = options.max_launch_ms > 0;
  if (target.splits_launches) target.device.groups.can_wait = false;
  return target;
}

}  // namespace

const Task kProbeTask = {"probing the device", std::chrono::minutes(3), run_probe};
const Task kBandwidthTask = {"measuring the device", std::chrono::minutes(3), measure_bandwidth};

Target find_target(Context& context, const SessionOptions& options, bool has_integer_layers) {
  Verdicts verdicts(context);
  Target target = decide_target(verdicts, options, has_integer_layers);
  while (!verdicts.are_complete()) {
    verdicts.run_wanted();
    target = decide_target(verdicts, options, has_integer_layers);
  }
  verdicts.warn();
  if (target.quirks.tuning.measures_bandwidth)
    target.quirks.tuning.rates.bytes_per_second = find_bandwidth(context, target);
  return target;
}

bool runs_assembled_code(Context& context) {
  return run_probe(context, Probe{.files = {"driver/assembled_probe.cl"}, .groups = 3}.job())
      .empty();
}

}  // namespace ocellus::opencl
