// The structs of a stored plan, for cereal. Each is taken apart by a structured binding, so a new
// field does not compile until it is listed. The format may change with any build.
#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>
#include <unordered_map>

#include "backends/opencl/plan_store.h"
#include "graph/primitives/rewrite.h"

// Names the fields once, for both the binding and the archive.
#define OCELLUS_ARCHIVE(Type, ...)                \
  template <class Archive>                        \
  void serialize(Archive& archive, Type& whole) { \
    auto& [__VA_ARGS__] = whole;                  \
    archive(__VA_ARGS__);                         \
  }

namespace ocellus {

OCELLUS_ARCHIVE(Hash, low, high)
OCELLUS_ARCHIVE(Dimension, size, name)
OCELLUS_ARCHIVE(TensorInfo, name, type, shape, scale, zero_point, mean, std)
OCELLUS_ARCHIVE(KernelInfo, kind, nodes, operators, shape, schedule, operations, bytes, reads,
                writes)
OCELLUS_ARCHIVE(PlannedTensor, name, type, shape, pool_offset)
OCELLUS_ARCHIVE(PlanInfo, kernels, launches, tensors, outputs, pool_bytes, peak_live_bytes,
                constant_bytes)
OCELLUS_ARCHIVE(Fault, nodes, cause)
OCELLUS_ARCHIVE(Export, name, way, type, shape, elements, sample_depth, output, count)
OCELLUS_ARCHIVE(Interface, inputs, takes_random_state, stop, live, operands, is_last, iterations,
                iterations_made, statuses, formulas)
OCELLUS_ARCHIVE(KernelDescription, primitives, schedule)
OCELLUS_ARCHIVE(Range, low, high)
OCELLUS_ARCHIVE(Placement, buffer, offset)
OCELLUS_ARCHIVE(Pool, buffers, placements)
OCELLUS_ARCHIVE(Formulas::Step, operation, operands)
OCELLUS_ARCHIVE(Formulas::Guard, condition, text)
OCELLUS_ARCHIVE(Formulas, steps, guards)
OCELLUS_ARCHIVE(Port, type, shape, is_used)
OCELLUS_ARCHIVE(PoolTensor, bytes, first, last)
OCELLUS_ARCHIVE(SizedInfo::TensorSizes, shape, in_pool)
OCELLUS_ARCHIVE(SizedInfo::KernelSizes, tensor, points, terms, operations_in_term, bytes_in_point)
OCELLUS_ARCHIVE(SizedInfo, info, tensors, kernels)
OCELLUS_ARCHIVE(MemoryPlan, formulas, has_run_time_sizes, ports, input_count, pool_tensors, pool)

/// Without its operands, and what is derived. No stored expression has run-time sizes in it.
template <class Archive>
void serialize(Archive& archive, ExprNode& node) {
  auto& [op, type, is_index, operands, id, integer, real, fold, coefficients, range, limit, sizes,
         varies, free, bound, hash] = node;
  archive(op, type, is_index, id, integer, real, fold, coefficients, range);
}

/// An expression is a list of its distinct nodes, each with the positions of its operands.
using ListedNodes = std::vector<std::pair<ExprNode, std::vector<size_t>>>;

template <class Archive>
void serialize(Archive& archive, Expr& root) {
  ListedNodes listed;
  if constexpr (Archive::is_saving::value) {
    std::unordered_map<Expr, size_t, Expr::Hasher> positions;
    for (const Expr& node : nodes_of({root})) {
      positions[node] = listed.size();
      listed.push_back({*node, {}});
      for (const Expr& operand : node->operands) listed.back().second.push_back(positions[operand]);
    }
    archive(listed);
  } else {
    archive(listed);
    std::vector<Expr> made;
    for (auto& [node, operands] : listed) {
      for (const size_t position : operands) node.operands.push_back(made[position]);
      made.emplace_back(std::move(node));
    }
    root = made.back();
  }
}

namespace opencl {

OCELLUS_ARCHIVE(KernelSchedule, family, parameters)
OCELLUS_ARCHIVE(PackedConstant, type, shape, value)
OCELLUS_ARCHIVE(Binding, kind, index)
OCELLUS_ARCHIVE(Stage, function, order)
OCELLUS_ARCHIVE(Launch, name, groups, group_size, local_bytes, arguments, sizes, buffers, stage,
                description, images, piece)
OCELLUS_ARCHIVE(Piece, source, patches_ptx, persistent_buffers)
OCELLUS_ARCHIVE(StoredPlan, interface, info, compiled, tuned)

/// Without its sources, which PlanStore finds elsewhere.
template <class Archive>
void serialize(Archive& archive, CompiledPlan& plan) {
  archive(static_cast<MemoryPlan&>(plan), plan.pieces, plan.launches, plan.has_work_queue,
          plan.takes_loose_ports, plan.own_constants, plan.shared_constants);
}

}  // namespace opencl
}  // namespace ocellus
