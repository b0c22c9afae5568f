#include "backends/opencl/link/piece_writer.h"

#include <fmt/core.h>

#include <algorithm>

#include "backends/opencl/driver/embedded.h"
#include "backends/opencl/link/entry_points.h"
#include "backends/opencl/link/persistent.h"

namespace ocellus::opencl {
namespace {

bool must_be_called(const Needs& needs, bool is_stage, const Target& target) {
  // A work queue compiles much sooner in parts. But a warpgroup's products do not overlap in a
  // call.
  if (is_stage && target.device.ptx.is_available && !needs.patches_ptx) return true;
  // Some drivers fail on a kernel that is inlined into its entry point.
  if (target.has_cpu_style()) return needs.has_host_assembly;
  // A barrier must stay in the entry point, or such a driver gets that wrong instead.
  return target.quirks.compiler.confuses_items && !needs.own_group;
}

}  // namespace

Launch PieceWriter::add(const LaunchKernels& kernels) {
  return kernels.is_stage ? add_stage(kernels) : add_entry_point(kernels);
}

int PieceWriter::add_function(size_t kernel, bool is_stage) {
  const Kernel& own = linkage_.kernels[kernel];
  const auto [entry, is_new] = function_numbers_.try_emplace(own.source, functions_.size());
  if (is_new) functions_.push_back({&own, must_be_called(own.needs, is_stage, linkage_.target)});
  return entry->second;
}

Launch PieceWriter::add_stage(const LaunchKernels& kernels) {
  const size_t member = kernels.members[0];
  const int function = add_function(member, /*is_stage=*/true);
  Launch launch = make_stage(linkage_, member, function, kernels.joins_previous);
  for (const Binding& binding : launch.arguments) {
    if (binding.kind == Binding::Kind::Port) ports_.insert(binding.index);
  }
  if (std::ranges::count(cases_, function, &StageCase::function) > 0) return launch;
  const Kernel& kernel = linkage_.kernels[member];
  StageCase& own = cases_.emplace_back(StageCase{function, kernel.needs, {}, kernel.sizes.size()});
  for (const Argument& argument : kernel.arguments)
    own.tensors.push_back(linkage_.type_of(argument));
  return launch;
}

Launch PieceWriter::add_entry_point(const LaunchKernels& kernels) {
  std::map<size_t, int> functions;
  for (const size_t i : kernels.members) functions[i] = add_function(i, /*is_stage=*/false);
  auto [launch, attribute, text] = write_entry_point(linkage_, kernels.members, functions);
  const auto [entry, is_new] =
      entry_names_.try_emplace(text, fmt::format("launch{}", entry_names_.size()));
  launch.name = entry->second;
  if (is_new) {
    entry_points_ +=
        fmt::format("{}\nKERNEL({}) {}{}", attribute, launch.group_size, launch.name, text);
  }
  return launch;
}

std::string PieceWriter::helpers() const {
  const Target& target = linkage_.target;
  Needs all{.helpers = {"helpers/prelude.cl"}};
  if (!cases_.empty()) {
    for (const std::string_view file : stage_helpers(target)) all.add_helper(file);
  }
  if (target.quirks.compiler.has_slow_halves) all.add_helper("helpers/native_halves.cl");
  if (target.quirks.compiler.ends_long_loops) all.add_helper("driver/loop_watch.cl");
  for (const Function& function : functions_) {
    for (const std::string_view file : function.kernel->needs.helpers) all.add_helper(file);
  }
  std::string text = macros_of(target);
  for (const std::string_view file : all.helpers) text += embedded_file(file);
  return text;
}

Piece PieceWriter::finish() const {
  Piece piece{helpers()};
  for (size_t number = 0; number < functions_.size(); ++number) {
    const auto& [kernel, is_called] = functions_[number];
    piece.patches_ptx = piece.patches_ptx || kernel->needs.patches_ptx;
    piece.source += fmt::format(
        "\n// {}\n#define NAME(part) k{}_##part\n#define IS_CALLED {:d}\n#define LINKAGE {}\n"
        "{}#undef LINKAGE\n#undef IS_CALLED\n#undef NAME\n",
        kernel->description, number, is_called, is_called ? "CALLED" : "INLINE", kernel->source);
  }
  piece.source += entry_points_;
  if (cases_.empty()) return piece;
  const size_t buffers = count_buffers(cases_, ports_.size(), linkage_.target);
  piece.source += persistent_source(cases_, buffers, linkage_.target);
  piece.persistent_buffers = static_cast<int64_t>(buffers);
  return piece;
}

}  // namespace ocellus::opencl
