#include "backends/opencl/link/link.h"

#include <algorithm>
#include <map>

#include "backends/opencl/driver/embedded.h"
#include "backends/opencl/emit/source.h"
#include "backends/opencl/emit/syntax.h"
#include "backends/opencl/link/binder.h"
#include "backends/opencl/link/image_pool.h"
#include "backends/opencl/link/persistent_source.h"
#include "backends/opencl/link/stage_format.h"
#include "backends/opencl/schedule/launch_bounds.h"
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
  // All would then get the local memory of the largest, and few groups would run at once.
  if (host.group_size % guest.granule != 0 || host.is_amended || host.has_own_entry()) return false;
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
    const std::vector<Batch> batches = find_batches();
    const bool chains = std::ranges::any_of(batches, &Batch::is_chained);
    result_.has_tickets = chains && !target_.has_cpu_style();
    // Each buffer among its arguments can add a tenth to the time of a launch on a GPU.
    shares_buffers_ =
        !target_.has_cpu_style() && plan_.pool.buffers.size() <= 1 && small_constants_fit();
    add_helpers(chains);
    std::vector<bool> is_step(kernels_.size());
    for (const auto& [members, is_chained] : batches) {
      for (const size_t i : members) is_step[i] = is_chained;
    }
    for (size_t i = 0; i < kernels_.size(); ++i) add_function(kernels_[i], is_step[i]);
    for (const auto& [members, is_chained] : batches)
      is_chained ? add_steps(members) : add_launch(members);
    if (chains) add_chain();
    result_.has_run_time_sizes = program_.sizes != nullptr;
    if (program_.sizes) formulas_.add_guards(*program_.sizes);
    return std::move(result_);
  }

 private:
  /// Kernels that run at the same time: in one launch, or as steps of a chain.
  struct Batch {
    std::vector<size_t> members;
    bool is_chained = false;
  };

  std::vector<Batch> find_batches() const {
    const auto fits_chain = [&](size_t position) {
      if (position >= plan_.launches.size()) return false;
      if (target_.has_cpu_style()) return target_.chains();
      const auto [first, end] = plan_.launches[position];
      return std::all_of(kernels_.begin() + first, kernels_.begin() + end,
                         [](const Kernel& kernel) { return kernel.fits_chain; });
    };
    std::vector<Batch> batches;
    for (size_t i = 0; i < plan_.launches.size(); ++i) {
      const PlannedLaunch& planned = plan_.launches[i];
      // A chain of one would gain nothing.
      if (fits_chain(i) && (fits_chain(i + 1) || (i > 0 && fits_chain(i - 1)))) {
        batches.push_back({{}, true});
        for (size_t k = planned.first; k < planned.end; ++k) batches.back().members.push_back(k);
        continue;
      }
      for (std::vector<size_t>& members : split(planned)) batches.push_back({std::move(members)});
    }
    return batches;
  }

  void add_helpers(bool chains) {
    if (chains) result_.source += result_.has_tickets ? "#define TICKETS\n" : "#define CHAINED\n";
    result_.source += macros_of(target_);
    Needs all{.helpers = {"helpers/prelude.cl"}};
    if (result_.has_tickets) all.add_helper("helpers/waiting.cl");
    if (target_.quirks.ends_long_loops) all.add_helper("driver/loop_watch.cl");
    for (const Kernel& kernel : kernels_) {
      for (const std::string_view file : kernel.needs.helpers) all.add_helper(file);
      result_.is_amended = result_.is_amended || kernel.needs.is_amended;
    }
    for (const std::string_view file : all.helpers) result_.source += embedded_file(file);
  }

  Binding bind(const Argument& argument) {
    return binder_.bind(argument, shares_buffers_ ? kSmallConstantBytes : -1);
  }

  void add_function(const Kernel& kernel, bool is_step) {
    const auto [entry, is_new] = numbers_.try_emplace(kernel.source, numbers_.size());
    functions_.push_back(entry->second);
    if (!is_new) return;
    // A barrier must stay in the entry point, or such a driver gets that wrong instead.
    const bool evades_quirk =
        target_.quirks.confuses_items && !target_.has_cpu_style() && !kernel.needs.own_group;
    const bool hides_assembly = target_.has_cpu_style() && kernel.needs.has_host_assembly;
    // A chain compiles much sooner in parts. But a warpgroup's products do not overlap in a call.
    const bool is_called = evades_quirk || hides_assembly ||
                           (is_step && target_.device.has_ptx && !kernel.needs.is_amended);
    result_.source += fmt::format(
        "\n// {}\n#define NAME(part) k{}_##part\n#define IS_CALLED {:d}\n#define LINKAGE "
        "{}\n{}#undef LINKAGE\n#undef IS_CALLED\n#undef "
        "NAME\n",
        kernel.description, entry->second, is_called, is_called ? "CALLED" : "INLINE",
        kernel.source);
  }

  DataType type_of(const Argument& argument) const {
    const auto* id = std::get_if<TensorId>(&argument);
    return id != nullptr ? program_.tensors[*id].type : std::get<PackedConstant>(argument).type;
  }

  void add_steps(const std::vector<size_t>& members) {
    const int64_t group_size = result_.has_tickets ? kChainGroupSize : 1;
    for (const size_t i : members) {
      const Kernel& kernel = kernels_[i];
      const Extent items = kernel.groups * kernel.needs.group_size;
      const bool awaits = kernel.needs.awaits_inputs && kernel.needs.group_size == group_size;
      Launch launch{
          .name = "chain",
          .groups =
              formulas_.add(result_.has_tickets ? ceil_div(items, group_size) : kernel.groups),
          .group_size = group_size,
          .local_bytes = kernel.needs.local_bytes,
          .chain_case = functions_[i],
          .step_order = (i == members[0] ? 0 : kJoinsPrevious) | (awaits ? kAwaitsItself : 0),
          .description = {{i}, kernel.description}};
      ChainCase own{functions_[i], kernel.needs, {}, kernel.sizes.size()};
      for (const Argument& argument : kernel.arguments) {
        launch.arguments.push_back(bind(argument));
        own.tensors.push_back(type_of(argument));
      }
      for (const Expr& size : kernel.sizes) launch.sizes.push_back(formulas_.add(size));
      if (result_.has_tickets) launch.sizes.push_back(formulas_.add(items));
      result_.launches.push_back(std::move(launch));
      if (std::ranges::count(cases_, own.function, &ChainCase::function) == 0)
        cases_.push_back(std::move(own));
    }
  }

  void add_chain() {
    // The inputs and outputs, the pool and the weights, unless one kernel could need more.
    size_t buffers = std::min<size_t>(program_.inputs.size() + program_.outputs.size() + 2, 32);
    for (const ChainCase& each : cases_) buffers = std::max(buffers, each.tensors.size());
    if (result_.has_tickets) buffers += 2;  // The status, and the small constants.
    result_.source += chain_source(cases_, buffers, target_);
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

  std::string sub_group_attribute(const std::vector<size_t>& members) const {
    const Needs& needs = kernels_[members[0]].needs;
    const auto multiplies = [&](size_t i) { return !program_.primitives[i].factors().empty(); };
    const bool wants_registers = target_.device.has_sub_groups &&
                                 target_.quirks.sub_group_sizes_query != 0 &&
                                 std::ranges::any_of(members, multiplies);
    if (!needs.is_sub_group && !wants_registers) return "";
    return fmt::format("\n__attribute__(({}({})))", target_.quirks.sub_group_attribute,
                       needs.is_sub_group ? needs.group_size : target_.device.wave_size);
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
    Needs all;
    for (const size_t i : members) all.add_memory(kernels_[i].needs);
    launch.local_bytes = all.local_bytes;
    const std::string_view no_waiting = result_.has_tickets ? ", 0, 0" : "";
    Extent groups = 0;
    const auto pass_size = [&](const Expr& size) {
      const Formula formula = formulas_.add(size);
      const auto number = std::ranges::find(launch.sizes, formula) - launch.sizes.begin();
      if (number == std::ssize(launch.sizes)) launch.sizes.push_back(formula);
      return fmt::format("size{}", number);
    };
    const auto take_size = [&](const Expr& size) {
      return size->op == Op::Literal ? std::to_string(size->integer) : pass_size(size);
    };
    Source body;
    body.line("  START_ENTRY();");
    if (const int64_t registers = kernels_[leader].needs.most_registers; registers > 0)
      body.line("  LIMIT_REGISTERS({});", registers);
    if (launch.local_bytes > 0) body.line("  {}", declare_scratch(all));
    // Only an item's number takes in a launch's offset.
    body.line("  const uint group = {}, member = get_local_id(0);",
              target_.splits_launches ? fmt::format("get_global_id(0) / {}", launch.group_size)
                                      : "get_group_id(0)");
    for (const size_t i : members) {
      const Kernel& kernel = kernels_[i];
      std::vector<std::string> tensors;
      for (const Argument& argument : kernel.arguments) {
        const bool is_written =
            tensors.empty() || kernel.needs.flags_argument == std::ssize(tensors);
        const std::string_view access = is_written ? "" : "const ";
        const Binding binding = bind(argument);
        // What is written stays apart from what is read, for `restrict`.
        const std::pair home(binding.kind, is_written);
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
      for (const Expr& size : kernel.sizes) tensors.push_back(pass_size(size));
      for (const int number : kernel.needs.images) {
        const DataType type = type_of(kernel.arguments[number]);
        tensors.push_back(
            fmt::format("image{0}, offset{0} * {1}", number, kPoolAlignment / (4 * size_of(type))));
        launch.images.emplace_back(number, type);
      }
      const std::string call = fmt::format("k{}_run({}, ", functions_[i], join(tensors));
      const std::string group = fmt::format("group - {}", take_size(index(groups)));
      const Extent items = kernel.groups * kernel.needs.group_size;
      groups += ceil_div(items, launch.group_size);
      const std::string test =
          i == members.back() ? "" : fmt::format("if (group < {}) ", take_size(index(groups)));
      body.line("  {}{}{{", i == members.front() ? "" : "else ", test);
      if (kernel.needs.group_size == launch.group_size) {
        body.line("    {}{}, member, {}{});", call, group,
                  kernel.needs.local_bytes > 0 ? "scratch" : "0", no_waiting);
      } else {
        body.line("    const uint item = ({}) * {} + member;", group, launch.group_size);
        body.line("    if (item < {0}) {1}item / {2}, item % {2}, 0{3});", take_size(index(items)),
                  call, kernel.needs.group_size, no_waiting);
      }
      body.line("  }}");
      schedules.push_back(kernel.description);
    }
    for (size_t i = 0; i < launch.arguments.size(); ++i)
      parameters.push_back(fmt::format("uint offset{}", i));
    for (size_t i = 0; i < launch.sizes.size(); ++i)
      parameters.push_back(fmt::format("int size{}", i));
    for (const auto& [number, type] : launch.images)
      parameters.push_back(fmt::format("__read_only image1d_buffer_t image{}", number));
    if (target_.quirks.ends_long_loops) {
      parameters.emplace_back("volatile __global uint* loop_watch");
      body.line("  watch_loops(loop_watch);");
    }
    launch.groups = formulas_.add(groups);
    const std::string text =
        fmt::format("({}) {{\n{}}}\n", join(parameters, ",\n    "), body.finish());
    const auto [entry, is_new] =
        entries_.try_emplace(text, fmt::format("launch{}", entries_.size()));
    launch.name = entry->second;
    if (is_new) result_.source += sub_group_attribute(members);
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
  std::vector<ChainCase> cases_;
};

}  // namespace

CompiledPlan link(const Plan& plan, const std::vector<Kernel>& kernels, const Target& target,
                  const GraphDigest& digest) {
  const std::optional<Plan> apart = separate_images(plan, kernels, target);
  return Linker(apart ? *apart : plan, kernels, target, digest).link();
}

}  // namespace ocellus::opencl
