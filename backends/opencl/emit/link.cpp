// Puts the kernels' functions into one program, with the entry points that launch them.
#include <algorithm>
#include <map>

#include "backends/opencl/emit/generate.h"
#include "backends/opencl/emit/source.h"
#include "backends/opencl/emit/syntax.h"
#include "graph/base/text.h"

namespace ocellus::opencl {
namespace {

constexpr std::string_view kPrelude =
#include "kernels/prelude.cl.inc"
    ;
constexpr std::string_view kChain =
#include "kernels/chain.cl.inc"
    ;

constexpr std::string_view kHalves =
#include "kernels/halves.cl.inc"
    ;
constexpr std::string_view kGather =
#include "kernels/gather.cl.inc"
    ;
constexpr std::string_view kMath =
#include "kernels/math.cl.inc"
    ;

/// Every device takes 1024 bytes of arguments, and a buffer with its offset takes 16.
constexpr size_t kMaxArguments = 56;
/// Each plan has its own copy of the constants up to this size, and shares the others.
constexpr int64_t kSmallConstantBytes = 256 << 10;
/// Every device allocates twice this at once.
constexpr int64_t kMostSmallBytes = 64 << 20;

/// Where arguments lie that can share a buffer. What is written stays apart, for `restrict`.
enum class Home : std::uint8_t { Own, WrittenPool, ReadPool, SmallConstants };

bool can_share(const Kernel& host, const Kernel& guest, const Target& target) {
  if (host.group_size % guest.granule != 0) return false;
  return !host.needs_own_group || (target.shares_barriers &&
                                   (!guest.needs_own_group || guest.group_size == host.group_size));
}

class Linker {
 public:
  Linker(const Program& program, const std::vector<Kernel>& kernels)
      : program_(program), kernels_(kernels) {}

  GeneratedProgram link(const Target& target) && {
    const bool chains = target.chains && kernels_.size() > 1;
    result_.source = fmt::format("typedef {} index_t;\n{}{}", target.wide_indices ? "long" : "int",
                                 chains ? "#define CHAINED\n" : "", kPrelude);
    if (target.has_tensor_cores) result_.source += "#define TENSOR_CORES\n";
    if (target.has_tensor_cores || mentions("_HALVES")) result_.source += kHalves;
    if (mentions("gather_bytes")) result_.source += kGather;
    if (target.brings_own_math && (mentions("exp(") || mentions("erf(") || mentions("tanh(")))
      result_.source += kMath;
    for (const Kernel& kernel : kernels_) add_function(kernel);
    if (chains) {
      add_chain(target);
      return std::move(result_);
    }
    if (target.shares_buffers && small_constants_fit())
      result_.small_constant_bytes = kSmallConstantBytes;
    for (size_t first = 0, end = 0; first < kernels_.size(); first = end) {
      while (end < kernels_.size() && program_.primitives[end].joins_previous == (end > first))
        ++end;
      end = std::max(end, first + 1);
      for (const std::vector<size_t>& members : share_launches(first, end, target))
        add_launch(members);
    }
    return std::move(result_);
  }

 private:
  bool mentions(std::string_view text) const {
    return std::ranges::any_of(kernels_, [&](const Kernel& kernel) {
      return kernel.source.find(text) != std::string::npos;
    });
  }

  void add_function(const Kernel& kernel) {
    const auto [entry, is_new] = numbers_.try_emplace(kernel.source, numbers_.size());
    functions_.push_back(entry->second);
    if (!is_new) return;
    result_.source += fmt::format("\n// {}\n#define NAME(part) k{}_##part\n{}#undef NAME\n",
                                  kernel.schedule, entry->second, kernel.source);
  }

  DataType type_of(const Argument& argument) const {
    const auto* id = std::get_if<TensorId>(&argument);
    return id != nullptr ? program_.tensors[*id].type : std::get<PackedConstant>(argument).type;
  }

  void add_chain(const Target& target) {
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
      result_.launches.push_back(
          {"chain", kernel.arguments, kernel.groups, 1, {{i}, kernel.schedule}, functions_[i]});
      if (functions_[i] < cases) continue;
      std::vector<std::string> tensors;
      for (const Argument& argument : kernel.arguments)
        tensors.push_back(
            fmt::format("TENSOR({}, {})", storage_type(type_of(argument)), tensors.size()));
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
    result_.source += source.finish(kChain);
    result_.chain_buffers = static_cast<int64_t>(buffers);
    result_.chain_workers = target.compute_units;
  }

  /// Kernels `first` up to `end` need nothing of each other. Those that can, share a launch.
  std::vector<std::vector<size_t>> share_launches(size_t first, size_t end,
                                                  const Target& target) const {
    std::vector<std::vector<size_t>> launches;
    for (size_t i = first; i < end; ++i) {
      const auto fits = std::ranges::find_if(launches, [&](const std::vector<size_t>& members) {
        size_t arguments = kernels_[i].arguments.size();
        for (const size_t other : members) {
          arguments += kernels_[other].arguments.size();
          if (!can_share(kernels_[i], kernels_[other], target) ||
              !can_share(kernels_[other], kernels_[i], target))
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

  Home home_of(const Argument& argument, bool is_written) const {
    if (result_.small_constant_bytes < 0) return Home::Own;
    if (const auto bytes = constant_bytes(program_, argument))
      return *bytes <= kSmallConstantBytes ? Home::SmallConstants : Home::Own;
    if (program_.tensors[std::get<TensorId>(argument)].role != Role::Intermediate) return Home::Own;
    return is_written ? Home::WrittenPool : Home::ReadPool;
  }

  void add_launch(const std::vector<size_t>& members) {
    const size_t leader = std::ranges::max(members, {}, [&](size_t i) {
      return std::pair(kernels_[i].needs_own_group, kernels_[i].group_size);
    });
    Launch launch{.groups = 0, .group_size = kernels_[leader].group_size, .description = {members}};
    std::vector<std::string> parameters;
    std::map<Home, int> shared;
    std::vector<std::string> schedules;
    int64_t local_bytes = 0;
    for (const size_t i : members) local_bytes = std::max(local_bytes, kernels_[i].local_bytes);
    Source body;
    if (local_bytes > 0) body.line("  __local float8 scratch[{}];", ceil_div(local_bytes, 32));
    body.line("  const uint group = get_group_id(0), member = get_local_id(0);");
    for (const size_t i : members) {
      const Kernel& kernel = kernels_[i];
      std::vector<std::string> tensors;
      for (const Argument& argument : kernel.arguments) {
        const std::string_view access = tensors.empty() ? "" : "const ";
        const Home home = home_of(argument, tensors.empty());
        if (home == Home::Own || !shared.contains(home)) {
          shared[home] = static_cast<int>(parameters.size());
          parameters.push_back(
              fmt::format("__global {}char* restrict b{}", access, parameters.size()));
        }
        tensors.push_back(fmt::format("(__global {}{}*)(b{} + (size_t)offset{} * {})", access,
                                      storage_type(type_of(argument)), shared[home],
                                      launch.arguments.size(), kPoolAlignment));
        launch.buffers.push_back(shared[home]);
        launch.arguments.push_back(argument);
      }
      const std::string call = fmt::format("k{}_run({}, ", functions_[i], join(tensors));
      const std::string group = fmt::format("group - {}", launch.groups);
      const int64_t items = kernel.groups * kernel.group_size;
      launch.groups += ceil_div(items, launch.group_size);
      const std::string test = fmt::format("if (group < {}) ", launch.groups);
      body.line("  {}{}{{", i == members.front() ? "" : "else ", i == members.back() ? "" : test);
      if (kernel.group_size == launch.group_size) {
        body.line("    {}{}, member, {});", call, group, kernel.local_bytes > 0 ? "scratch" : "0");
      } else {
        body.line("    const uint item = ({}) * {} + member;", group, launch.group_size);
        body.line("    if (item < {0}) {1}item / {2}, item % {2}, 0);", items, call,
                  kernel.group_size);
      }
      body.line("  }}");
      schedules.push_back(kernel.schedule);
    }
    for (size_t i = 0; i < launch.arguments.size(); ++i)
      parameters.push_back(fmt::format("uint offset{}", i));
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

  const Program& program_;
  const std::vector<Kernel>& kernels_;
  std::map<std::string, int> numbers_;  ///< Of the distinct functions, by their text.
  std::vector<int> functions_;          ///< That number for each kernel.
  std::map<std::string, std::string> entries_;
  GeneratedProgram result_;
};

}  // namespace

GeneratedProgram link_kernels(const Program& program, const std::vector<Kernel>& kernels,
                              const Target& target) {
  return Linker(program, kernels).link(target);
}

}  // namespace ocellus::opencl
