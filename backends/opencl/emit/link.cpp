#include "backends/opencl/emit/link.h"

#include <algorithm>
#include <map>

#include "backends/opencl/driver/embedded.h"
#include "backends/opencl/emit/binder.h"
#include "backends/opencl/emit/source.h"
#include "backends/opencl/emit/syntax.h"
#include "graph/base/text.h"

namespace ocellus::opencl {
namespace {

/// Every device takes 1024 bytes of arguments, and a buffer with its offset takes 16.
constexpr size_t kMaxArguments = 56;
/// Each plan has its own copy of the constants up to this size, and shares the others.
constexpr int64_t kSmallConstantBytes = 256 << 10;
/// Every device allocates twice this at once.
constexpr int64_t kMostSmallBytes = 64 << 20;

/// In arguments of 16 bytes. A size takes 4, and sharing a launch may add two.
size_t room_for(const Kernel& kernel) {
  return kernel.arguments.size() +
         (kernel.sizes.empty() && kernel.groups.is_fixed() ? 0 : (kernel.sizes.size() + 5) / 4);
}

bool can_share(const Needs& host, const Needs& guest, const Target& target) {
  if (host.group_size % guest.granule != 0) return false;
  return !host.own_group || (target.quirks.shares_barriers &&
                             (!guest.own_group || guest.group_size == host.group_size));
}

class Linker {
 public:
  Linker(const Plan& plan, const std::vector<Kernel>& kernels, const Target& target,
         const GraphDigest& digest)
      : plan_(plan),
        program_(plan.program),
        kernels_(kernels),
        target_(target),
        binder_(plan, digest, result_, formulas_) {}

  CompiledPlan link() && {
    const bool chains = target_.chains() && kernels_.size() > 1;
    add_helpers(chains);
    for (const Kernel& kernel : kernels_) add_function(kernel);
    chains ? add_chain() : add_launches();
    result_.has_run_time_sizes = program_.sizes != nullptr;
    if (program_.sizes) formulas_.add_guards(*program_.sizes);
    return std::move(result_);
  }

 private:
  void add_launches() {
    // Each buffer among its arguments can add a tenth to the time of a launch on a GPU.
    shares_buffers_ =
        !target_.has_cpu_style() && plan_.pool.buffers.size() <= 1 && small_constants_fit();
    for (const PlannedLaunch& planned : plan_.launches) {
      for (const std::vector<size_t>& members : split(planned)) add_launch(members);
    }
  }

  void add_helpers(bool chains) {
    const Capabilities& device = target_.device;
    // 64-bit indices spare a 64-bit CPU a sign extension at each access.
    const bool is_wide = device.kind == DeviceKind::Cpu && device.address_bits == 64;
    for (const auto& [name, holds] : {std::pair("CHAINED", chains),
                                      {"WIDE_INDICES", is_wide},
                                      {"TENSOR_CORES", device.has_tensor_cores},
                                      {"HAS_SLOW_MATH", target_.quirks.has_slow_math},
                                      {"MIXES_PERIODIC_LANES", target_.quirks.mixes_periodic_lanes},
                                      {"SPOILS_NARROW_LOOPS", target_.quirks.spoils_narrow_loops},
                                      {"CONFUSES_ITEMS", target_.quirks.confuses_items},
                                      {"REORDERS_SUMS", target_.quirks.reorders_sums}}) {
      if (holds) result_.source += fmt::format("#define {}\n", name);
    }
    Needs all{.helpers = {"emit/prelude.cl"}};
    for (const Kernel& kernel : kernels_) {
      for (const std::string_view file : kernel.needs.helpers) all.add_helper(file);
    }
    for (const std::string_view file : all.helpers) result_.source += embedded_file(file);
  }

  Binding bind(const Argument& argument) {
    return binder_.bind(argument, shares_buffers_ ? kSmallConstantBytes : -1);
  }

  void add_function(const Kernel& kernel) {
    const auto [entry, is_new] = numbers_.try_emplace(kernel.source, numbers_.size());
    functions_.push_back(entry->second);
    if (!is_new) return;
    // A barrier must stay in the entry point, or such a driver gets that wrong instead.
    const bool is_called =
        target_.quirks.confuses_items && !target_.has_cpu_style() && !kernel.needs.own_group;
    result_.source += fmt::format(
        "\n// {}\n#define NAME(part) k{}_##part\n#define LINKAGE {}\n{}#undef LINKAGE\n#undef "
        "NAME\n",
        kernel.description, entry->second, is_called ? "CALLED" : "INLINE", kernel.source);
  }

  DataType type_of(const Argument& argument) const {
    const auto* id = std::get_if<TensorId>(&argument);
    return id != nullptr ? program_.tensors[*id].type : std::get<PackedConstant>(argument).type;
  }

  void add_chain() {
    Source source;
    source.define(
        "TENSOR(type, i)",
        fmt::format("(__global type*)(buffers[places[2 * i]] + (size_t)places[2 * i + 1] * {})",
                    kPoolAlignment));
    source.open(
        "INLINE void run_item(uint kernel_case, __global char* const* buffers, "
        "__global const uint* places, uint item)");
    source.open("switch (kernel_case)");
    // The inputs and outputs, the pool and the weights, unless one kernel could need more.
    size_t buffers = std::min<size_t>(program_.inputs.size() + program_.outputs.size() + 2, 32);
    int cases = 0;
    for (size_t i = 0; i < kernels_.size(); ++i) {
      const Kernel& kernel = kernels_[i];
      buffers = std::max(buffers, kernel.arguments.size());
      Launch& launch =
          result_.launches.emplace_back(Launch{.name = "chain",
                                               .groups = formulas_.add(kernel.groups),
                                               .chain_case = functions_[i],
                                               .description = {{i}, kernel.description}});
      for (const Argument& argument : kernel.arguments) launch.arguments.push_back(bind(argument));
      for (const Expr& size : kernel.sizes) launch.sizes.push_back(formulas_.add(size));
      if (functions_[i] < cases) continue;
      std::vector<std::string> tensors;
      for (const Argument& argument : kernel.arguments)
        tensors.push_back(
            fmt::format("TENSOR({}, {})", storage_type(type_of(argument)), tensors.size()));
      for (size_t k = 0; k < kernel.sizes.size(); ++k)
        tensors.push_back(fmt::format("(int)places[{}]", 2 * kernel.arguments.size() + k));
      source.line("case {0}: k{0}_run({1}, item, 0, 0); break;", cases++, join(tensors));
    }
    source.close();
    source.close();
    std::vector<std::string> parameters;
    std::vector<std::string> starts;
    for (size_t i = 0; i < buffers; ++i) {
      parameters.push_back(fmt::format("__global char* b{0}, uint offset{0}", i));
      starts.push_back(fmt::format("b{0} + (size_t)offset{0} * {1}", i, kPoolAlignment));
    }
    source.define("BUFFER_PARAMETERS", join(parameters));
    source.define("BUFFERS", join(starts));
    source.define("COUNTER_WORDS", kChainCounterWords);
    result_.source += source.finish(embedded_file("emit/chain.cl"));
    result_.chain_buffers = static_cast<int64_t>(buffers);
  }

  /// The kernels of a planned launch may need work-groups that do not go together.
  std::vector<std::vector<size_t>> split(const PlannedLaunch& planned) const {
    std::vector<std::vector<size_t>> launches;
    for (size_t i = planned.first; i < planned.end; ++i) {
      const auto fits = std::ranges::find_if(launches, [&](const std::vector<size_t>& members) {
        size_t arguments = room_for(kernels_[i]);
        for (const size_t other : members) {
          arguments += room_for(kernels_[other]);
          if (!can_share(kernels_[i].needs, kernels_[other].needs, target_) ||
              !can_share(kernels_[other].needs, kernels_[i].needs, target_))
            return false;
        }
        return arguments <= kMaxArguments;
      });
      (fits != launches.end() ? *fits : launches.emplace_back()).push_back(i);
    }
    return launches;
  }

  bool small_constants_fit() const {
    int64_t total = 0;
    for (const Kernel& kernel : kernels_) {
      for (const Argument& argument : kernel.arguments) {
        const int64_t bytes = constant_bytes(program_, argument).value_or(0);
        total += bytes <= kSmallConstantBytes ? round_up(bytes, 256) : 0;
      }
    }
    return total <= kMostSmallBytes;
  }

  void add_launch(const std::vector<size_t>& members) {
    const size_t leader = std::ranges::max(members, {}, [&](size_t i) {
      return std::pair(kernels_[i].needs.own_group, kernels_[i].needs.group_size);
    });
    Launch launch{
        .groups = 0, .group_size = kernels_[leader].needs.group_size, .description = {members}};
    std::vector<std::string> parameters;
    std::map<std::pair<Binding::Kind, bool>, int> shared;
    std::vector<std::string> schedules;
    for (const size_t i : members)
      launch.local_bytes = std::max(launch.local_bytes, kernels_[i].needs.local_bytes);
    Extent groups = 0;
    const auto take_size = [&](const Expr& size) {
      if (size->op == Op::Literal) return std::to_string(size->integer);
      const Formula formula = formulas_.add(size);
      const auto number = std::ranges::find(launch.sizes, formula) - launch.sizes.begin();
      if (number == std::ssize(launch.sizes)) launch.sizes.push_back(formula);
      return fmt::format("size{}", number);
    };
    Source body;
    if (launch.local_bytes > 0)
      body.line("  __local float8 scratch[{}];", ceil_div(launch.local_bytes, 32));
    body.line("  const uint group = get_group_id(0), member = get_local_id(0);");
    for (const size_t i : members) {
      const Kernel& kernel = kernels_[i];
      std::vector<std::string> tensors;
      for (const Argument& argument : kernel.arguments) {
        const std::string_view access = tensors.empty() ? "" : "const ";
        const Binding binding = bind(argument);
        // What is written stays apart from what is read, for `restrict`.
        const std::pair home(binding.kind, tensors.empty());
        const bool can_join = shares_buffers_ && (binding.kind == Binding::Kind::Pool ||
                                                  binding.kind == Binding::Kind::OwnConstant);
        if (!can_join || !shared.contains(home)) {
          shared[home] = static_cast<int>(parameters.size());
          parameters.push_back(
              fmt::format("__global {}char* restrict b{}", access, parameters.size()));
        }
        tensors.push_back(fmt::format("(__global {}{}*)(b{} + (size_t)offset{} * {})", access,
                                      storage_type(type_of(argument)), shared[home],
                                      launch.arguments.size(), kPoolAlignment));
        launch.buffers.push_back(shared[home]);
        launch.arguments.push_back(binding);
      }
      for (const Expr& size : kernel.sizes) tensors.push_back(take_size(size));
      const std::string call = fmt::format("k{}_run({}, ", functions_[i], join(tensors));
      const std::string group = fmt::format("group - {}", take_size(index(groups)));
      const Extent items = kernel.groups * kernel.needs.group_size;
      groups += ceil_div(items, launch.group_size);
      const std::string test =
          i == members.back() ? "" : fmt::format("if (group < {}) ", take_size(index(groups)));
      body.line("  {}{}{{", i == members.front() ? "" : "else ", test);
      if (kernel.needs.group_size == launch.group_size) {
        body.line("    {}{}, member, {});", call, group,
                  kernel.needs.local_bytes > 0 ? "scratch" : "0");
      } else {
        body.line("    const uint item = ({}) * {} + member;", group, launch.group_size);
        body.line("    if (item < {0}) {1}item / {2}, item % {2}, 0);", take_size(index(items)),
                  call, kernel.needs.group_size);
      }
      body.line("  }}");
      schedules.push_back(kernel.description);
    }
    for (size_t i = 0; i < launch.arguments.size(); ++i)
      parameters.push_back(fmt::format("uint offset{}", i));
    for (size_t i = 0; i < launch.sizes.size(); ++i)
      parameters.push_back(fmt::format("int size{}", i));
    launch.groups = formulas_.add(groups);
    const std::string text =
        fmt::format("({}) {{\n{}}}\n", join(parameters, ",\n    "), body.finish());
    const auto [entry, is_new] =
        entries_.try_emplace(text, fmt::format("launch{}", entries_.size()));
    launch.name = entry->second;
    if (is_new)
      result_.source += fmt::format("\nKERNEL({}) {}{}", launch.group_size, launch.name, text);
    launch.description.schedule = join(schedules, "; ");
    result_.launches.push_back(std::move(launch));
  }

  const Plan& plan_;
  const Program& program_;
  const std::vector<Kernel>& kernels_;
  const Target& target_;
  CompiledPlan result_;
  FormulaWriter formulas_{result_.formulas};
  Binder binder_;
  /// Whether a launch takes the pool, and the small constants, once for all its tensors in them.
  bool shares_buffers_ = false;
  std::map<std::string, int> numbers_;  ///< Of the distinct functions, by their text.
  std::vector<int> functions_;          ///< That number for each kernel.
  std::map<std::string, std::string> entries_;
};

}  // namespace

CompiledPlan link(const Plan& plan, const std::vector<Kernel>& kernels, const Target& target,
                  const GraphDigest& digest) {
  return Linker(plan, kernels, target, digest).link();
}

}  // namespace ocellus::opencl
