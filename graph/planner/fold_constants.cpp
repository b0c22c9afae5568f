#include <algorithm>

#include "graph/interpreter/evaluate.h"
#include "graph/interpreter/pack.h"
#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// A result that is larger than this and than its sources, such as a fill, is cheaper to recompute.
constexpr int64_t kAlwaysFoldedElements = 1 << 16;

/// Each iteration of an unrolled loop has constants of its own, and folds them in the same way.
/// They are held once.
class SharedConstants {
 public:
  /// The first tensor that was seen to have the same memory.
  TensorId first_with(TensorId id, const Tensor& data) {
    return firsts_.try_emplace({data.data(), data.type(), data.shape(), data.strides()}, id)
        .first->second;
  }

  /// Empty until the caller has put the result of these writers there.
  std::optional<Tensor>& result_of(const Program& program, const std::vector<int>& writers) {
    HashBuilder key;
    for (const int position : writers) {
      const Primitive& writer = program.primitives[position];
      const TensorSlot& slot = program.tensors[writer.output];
      // A Map's expressions say all that it does.
      key.add(slot.type, fixed(slot.shape), fixed(writer.extents),
              writer.is_map() ? writer.value->hash : Hash(), writer.is_map() ? -1 : position);
      for (const Expr& place : writer.store) key.add(place->hash);
    }
    return results_[key.finish()];
  }

 private:
  std::map<std::tuple<const void*, DataType, Shape, Strides>, TensorId> firsts_;
  std::map<Hash, std::optional<Tensor>> results_;
};

/// As the mask is that PyTorch exports for an attention which hides nothing.
bool is_uniform_mask(const Tensor& data) {
  if (data.type() != DataType::Bool || data.size() == 0) return false;
  return std::ranges::adjacent_find(data.bytes(), std::not_equal_to()) == data.bytes().end();
}

/// Single constants and uniform masks become literals, and equal ones the same tensor. A kept table
/// stays data.
void simplify_loads(const Program& program, Primitive& primitive, SharedConstants& shared) {
  primitive.transform_expressions([&](const Expr& root) {
    return rewrite(root, [&](const Expr& node) {
      if (node->op != Op::Load) return node;
      const std::optional<Tensor>& data = program.tensors[node->id].data;
      if (!data || (program.tensors[node->id].is_kept && data->size() > 1)) return node;
      if (is_uniform_mask(*data)) return element_of(*data, 0);
      if (node->free == 0) {
        const Expr position = flatten(node->operands, data->shape());
        if (position->op == Op::Literal) return element_of(*data, position->integer);
      }
      return load(shared.first_with(node->id, *data), node->type, node->operands);
    });
  });
}

/// Whether it only serves, perhaps through views, as a Contraction's weights or as a table of rows.
bool serves_as_weights(const Program& program, const Uses& uses, TensorId id) {
  return program.tensors[id].role == Role::Intermediate && uses.writers[id].size() == 1 &&
         std::ranges::all_of(uses.readers[id], [&](int position) {
           const Primitive& reader = program.primitives[position];
           if (const Contraction* contraction = reader.contraction())
             return loads_of(contraction->input, id).empty();
           if (!reader.is_map() || reader.value->bound != 0) return false;
           return is_view(reader.value) ? serves_as_weights(program, uses, reader.output)
                                        : !find_all(reader.value, Op::ToIndex).empty();
         });
}

bool is_worth_folding(const Program& program, const Uses& uses, const std::vector<int>& writers,
                      const DeviceTraits& device) {
  int64_t read = 0;
  double operations = 0;
  for (const int writer : writers) {
    if (program.primitives[writer].has_run_time_sizes() ||
        program.primitives[writer].custom_call() != nullptr)
      return false;
    for (const TensorId id : program.primitives[writer].reads()) {
      if (program.tensors[id].role != Role::Constant) return false;
      read += element_count(program.tensors[id].shape).fixed();
    }
    operations += estimate_operations(program.primitives[writer]);
  }
  const TensorSlot& output = program.tensors[program.primitives[writers[0]].output];
  // Quantised weights stay as they are, as integers or as floats, and are packed from there.
  const Expr& value = program.primitives[writers[0]].value;
  if (output.type == DataType::I32 && output.shape.size() > 1 && value && is_view(value) &&
      loads_bytes(value))
    return false;
  const bool is_packed_later = device.packs_all_weights && value && is_view(value);
  if ((is_packed_later || find_quantised_weights(program, value)) &&
      serves_as_weights(program, uses, program.primitives[writers[0]].output))
    return false;
  return output.role == Role::Intermediate && !output.is_kept && is_fixed(output.shape) &&
         operations <= std::max(kMaxHostOperations, 64 * static_cast<double>(read)) &&
         element_count(output.shape) <= std::max(read, kAlwaysFoldedElements);
}

}  // namespace

void remove_dead_code(Program& program) {
  const std::vector<bool> live = find_needed(program);
  std::erase_if(program.primitives,
                [&](const Primitive& primitive) { return !live[primitive.output]; });
  for (size_t id = 0; id < live.size(); ++id) {
    if (!live[id]) program.tensors[id].data.reset();
  }
}

void fold_constants(Program& program, const DeviceTraits& device) {
  const Uses uses(program);
  SharedConstants shared;
  for (int position = 0; position < std::ssize(program.primitives); ++position) {
    simplify_loads(program, program.primitives[position], shared);
    const TensorId id = program.primitives[position].output;
    const std::vector<int>& writers = uses.writers[id];
    if (position != writers.back() || !is_worth_folding(program, uses, writers, device)) continue;
    TensorSlot& slot = program.tensors[id];
    std::optional<Tensor>& folded = shared.result_of(program, writers);
    if (!folded) {
      const NewTensor result = allocate(slot.type, fixed(slot.shape));
      for (const int writer : writers)
        precompute(program.primitives[writer], constants_of(program), result);
      folded = result.tensor;
    }
    slot.role = Role::Constant;
    slot.data = folded;
  }
  std::erase_if(program.primitives, [&](const Primitive& primitive) {
    return program.tensors[primitive.output].role == Role::Constant;
  });
  remove_dead_code(program);
}

void fold_doubles(Program& program) {
  std::vector<bool> needs_run;
  for (const TensorSlot& slot : program.tensors)
    needs_run.push_back(slot.role == Role::Input || slot.role == Role::Output);
  for (const Primitive& primitive : program.primitives) {
    if (primitive.custom_call() != nullptr) needs_run[primitive.output] = true;
    for (const TensorId id : primitive.reads()) {
      if (needs_run[id]) needs_run[primitive.output] = true;
    }
  }
  // What depends on sizes alone, the host computes for each run.
  const auto is_double = [](const Expr& node) {
    return node->type == DataType::F64 && node->varies;
  };
  std::vector<bool> is_pinned(program.tensors.size());
  for (size_t position = program.primitives.size(); position-- > 0;) {
    Primitive& primitive = program.primitives[position];
    TensorSlot& slot = program.tensors[primitive.output];
    const bool needs_doubles = slot.type == DataType::F64 ||
                               std::ranges::any_of(nodes_of(primitive.expressions()), is_double);
    if (needs_run[primitive.output] || !(needs_doubles || is_pinned[primitive.output])) continue;
    for (const TensorId id : primitive.reads()) is_pinned[id] = true;
    is_pinned[primitive.output] = true;
    primitive.fix_sizes();
    slot.shape = pin(slot.shape);
    slot.strides = pin(slot.strides);
  }
  if (std::ranges::count(is_pinned, true) > 0) fold_constants(program);
}

}  // namespace ocellus
