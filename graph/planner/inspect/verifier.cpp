#include "graph/planner/inspect/verifier.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "graph/planner/inspect/parts.h"

namespace ocellus {
namespace {

void check_launches(const Plan& plan) {
  size_t next = 0;
  for (const auto& [first, end] : plan.launches) {
    ensure(first == next && end > first, "a launch takes primitives {} up to {}, after {}", first,
           end, next);
    next = end;
  }
  ensure(next == plan.program.primitives.size(), "primitive {} is in no launch", next);
}

/// Lifetimes are found anew here, so that this checks the planner's too.
void check_pool(const Plan& plan) {
  const Program& program = plan.program;
  const Pool& pool = plan.pool;
  ensure(pool.placements.size() == program.tensors.size(), "the pool has {} places for {} tensors",
         pool.placements.size(), program.tensors.size());
  std::vector<std::vector<TensorId>> touched(plan.launches.size());
  std::vector<size_t> last_launch(program.tensors.size());
  for (size_t launch = 0; launch < touched.size(); ++launch) {
    for (size_t i = plan.launches[launch].first; i < plan.launches[launch].end; ++i) {
      std::ranges::copy(program.primitives[i].reads(), std::back_inserter(touched[launch]));
      touched[launch].push_back(program.primitives[i].output);
    }
    for (const TensorId id : touched[launch]) last_launch[id] = launch;
  }

  struct Block {
    TensorId id;
    int buffer;
    int64_t start;
    int64_t end;
  };
  std::vector<Block> live;
  std::vector<bool> is_placed(program.tensors.size());
  for (size_t launch = 0; launch < touched.size(); ++launch) {
    std::erase_if(live, [&](const Block& block) { return last_launch[block.id] < launch; });
    for (const TensorId id : touched[launch]) {
      const TensorSlot& slot = program.tensors[id];
      const auto bytes =
          static_cast<int64_t>(element_count(present(slot.shape)) * size_of(slot.type));
      if (slot.role != Role::Intermediate || is_placed[id] || bytes == 0) continue;
      is_placed[id] = true;
      const auto [buffer, offset] = pool.placements[id];
      ensure(buffer >= 0 && buffer < std::ssize(pool.buffers) && offset >= 0 &&
                 offset + bytes <= pool.buffers[buffer],
             "t{} lies outside the pool", id);
      ensure(offset % kPoolAlignment == 0, "t{} is not aligned", id);
      for (const Block& other : live) {
        ensure(other.buffer != buffer || other.end <= offset || other.start >= offset + bytes,
               "t{} and t{} overlap in the pool, and both are live in launch {}", other.id, id,
               launch);
      }
      live.push_back({id, buffer, offset, offset + bytes});
    }
  }
}

}  // namespace

void Verifier::check(const Program& program) {
  check_form(program, search_);
  check_data_flow(program, one_launch_each(program), search_, covering_);
}

void Verifier::check(const Plan& plan) {
  check_launches(plan);
  check_data_flow(plan.program, plan.launches, search_, covering_);
  check_pool(plan);
}

std::string describe_primitive(const Program& program, size_t position) {
  const Primitive& primitive = program.primitives[position];
  return fmt::format("primitive {} ({}, of nodes [{}])", position, name_of_kind(primitive),
                     fmt::join(primitive.nodes, ", "));
}

}  // namespace ocellus
