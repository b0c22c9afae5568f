#include "backends/opencl/link/link.h"

#include <algorithm>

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

}  // namespace

CompiledPlan link(const Plan& plan, const std::vector<Kernel>& kernels, const Target& target,
                  const GraphDigest& digest, Division division) {
  const std::optional<Plan> apart = separate_images(plan, kernels, target);
  Linkage linkage(apart ? *apart : plan, kernels, target, digest);
  CompiledPlan& result = linkage.result;
  const std::vector<LaunchKernels> launches = list_launches(linkage);
  const std::vector<size_t> pieces = division == Division::Pieces
                                         ? assign_pieces(linkage, launches)
                                         : std::vector<size_t>(launches.size());
  std::vector<PieceWriter> writers;
  for (size_t i = 0; i < launches.size(); ++i) {
    if (pieces[i] == writers.size()) writers.emplace_back(linkage);
    result.launches.emplace_back(writers[pieces[i]].add(launches[i])).piece = pieces[i];
  }
  for (const PieceWriter& writer : writers) result.pieces.push_back(writer.finish());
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
