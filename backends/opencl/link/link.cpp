#include "backends/opencl/link/link.h"

#include <algorithm>

#include "backends/opencl/emit/custom_kernel.h"
#include "backends/opencl/link/entry_points.h"
#include "backends/opencl/link/image_pool.h"
#include "backends/opencl/link/persistent.h"
#include "backends/opencl/link/piece_writer.h"

namespace ocellus::opencl {
namespace {

std::vector<LaunchKernels> list_launches(const Linkage& linkage) {
  const std::vector<bool> has_stages = choose_stages(linkage);
  std::vector<LaunchKernels> launches;
  for (size_t position = 0; position < has_stages.size(); ++position) {
    const PlannedLaunch& planned = linkage.plan.launches[position];
    if (has_stages[position]) {
      for (size_t i = planned.first; i < planned.end; ++i)
        launches.push_back({{i}, true, i != planned.first});
    } else {
      for (LaunchMembers& members : divide_launch(linkage, planned))
        launches.push_back({std::move(members)});
    }
  }
  return launches;
}

/// A user's kernel is a piece by itself.
void add_custom_launch(Linkage& linkage, size_t primitive) {
  CompiledPlan& result = linkage.result;
  const Kernel& kernel = linkage.kernels[primitive];
  Launch launch{.name = std::string(kCustomEntryPoint),
                .groups = linkage.formulas.add(kernel.groups),
                .group_size = kernel.needs.group_size,
                .description = {{primitive}, kernel.description}};
  for (const Argument& argument : kernel.arguments) {
    launch.buffers.push_back(static_cast<int>(launch.arguments.size()));
    launch.arguments.push_back(linkage.bind(argument));
  }
  for (const Expr& size : kernel.sizes) launch.sizes.push_back(linkage.formulas.add(size));
  if (kernel.source.empty()) {
    result.host_calls[result.launches.size()] =
        linkage.plan.program.primitives[primitive].custom_call()->site;
  } else {
    launch.piece =
        std::ranges::find(result.pieces, kernel.source, &Piece::source) - result.pieces.begin();
    if (launch.piece == result.pieces.size()) result.pieces.push_back({kernel.source});
  }
  result.launches.push_back(std::move(launch));
}

}  // namespace

CompiledPlan link(const Plan& plan, const std::vector<Kernel>& kernels, const Target& target,
                  const GraphDigest& digest, Division division) {
  const std::optional<Plan> apart = separate_images(plan, kernels, target);
  Linkage linkage(apart ? *apart : plan, kernels, target, digest);
  CompiledPlan& result = linkage.result;
  const std::vector<LaunchKernels> launches = list_launches(linkage);
  const auto is_custom = [&](const LaunchKernels& launch) {
    return plan.program.primitives[launch.members[0]].custom_call() != nullptr;
  };
  std::vector<LaunchKernels> generated = launches;
  std::erase_if(generated, is_custom);
  const std::vector<size_t> pieces = division == Division::Pieces
                                         ? assign_pieces(linkage, generated)
                                         : std::vector<size_t>(generated.size());
  result.pieces.resize(pieces.empty() ? 0 : std::ranges::max(pieces) + 1);
  std::vector<PieceWriter> writers(result.pieces.size(), PieceWriter(linkage));
  auto piece = pieces.begin();
  for (const LaunchKernels& launch : launches) {
    if (is_custom(launch)) {
      add_custom_launch(linkage, launch.members[0]);
    } else {
      result.launches.emplace_back(writers[*piece].add(launch)).piece = *piece;
      ++piece;
    }
  }
  for (size_t i = 0; i < writers.size(); ++i) result.pieces[i] = writers[i].finish();
  result.has_work_queue =
      !target.has_cpu_style() && std::ranges::any_of(launches, &LaunchKernels::is_stage);
  result.takes_loose_ports = target.takes_loose_tensors();
  const Program& program = linkage.plan.program;
  if (program.sizes) linkage.formulas.add_guards(*program.sizes);
  return std::move(result);
}

std::vector<ProgramRequest> requests_for(const CompiledPlan& plan) {
  std::vector<ProgramRequest> requests;
  for (const Piece& piece : plan.pieces)
    requests.push_back({piece.source, piece.patches_ptx ? Build::PatchedPtx : Build::Plain});
  return requests;
}

}  // namespace ocellus::opencl
