#include "backends/opencl/link/image_pool.h"

#include <algorithm>
#include <map>

namespace ocellus::opencl {
namespace {

/// For each tensor of the pool, those that must lie in another buffer.
using ImageConflicts = std::map<TensorId, std::vector<TensorId>>;

ImageConflicts find_image_conflicts(const Program& program, const std::vector<Kernel>& kernels) {
  ImageConflicts conflicts;
  for (size_t i = 0; i < kernels.size(); ++i) {
    const TensorId written = program.primitives[i].output;
    if (program.tensors[written].role != Role::Intermediate) continue;
    for (const int number : kernels[i].needs.images) {
      const auto* read = std::get_if<TensorId>(&kernels[i].arguments[number]);
      if (read == nullptr) continue;
      conflicts[written].push_back(*read);
      conflicts[*read].push_back(written);
    }
  }
  return conflicts;
}

/// Gives each tensor the first part of the pool that holds none of its conflicts.
std::vector<int> choose_pool_parts(const ImageConflicts& conflicts, size_t tensors) {
  std::vector<int> parts(tensors);
  for (const auto& conflict : conflicts) {
    const TensorId id = conflict.first;
    const auto is_in_the_way = [&](TensorId other) {
      return other < id && parts[other] == parts[id];
    };
    while (std::ranges::any_of(conflict.second, is_in_the_way)) ++parts[id];
  }
  return parts;
}

}  // namespace

std::optional<Plan> separate_images(const Plan& plan, const std::vector<Kernel>& kernels,
                                    const Target& target) {
  const ImageConflicts conflicts = find_image_conflicts(plan.program, kernels);
  if (conflicts.empty()) return std::nullopt;
  const std::vector<Lifetime> lifetimes = find_lifetimes(plan.program, plan.launches);
  const std::vector<int> parts = choose_pool_parts(conflicts, lifetimes.size());
  Plan apart = plan;
  std::vector<int64_t>& buffers = apart.pool.buffers;
  buffers.clear();
  for (int part = std::ranges::max(parts); part >= 0; --part) {
    std::vector<Lifetime> own = lifetimes;
    for (size_t id = 0; id < own.size(); ++id) own[id].bytes *= parts[id] == part ? 1 : 0;
    const Pool pool = assign_memory(own, target.device.memory.max_buffer_bytes);
    for (size_t id = 0; id < own.size(); ++id) {
      if (own[id].bytes == 0) continue;
      apart.pool.placements[id] = pool.placements[id];
      apart.pool.placements[id].buffer += static_cast<int>(buffers.size());
    }
    buffers.insert(buffers.end(), pool.buffers.begin(), pool.buffers.end());
  }
  return apart;
}

}  // namespace ocellus::opencl
