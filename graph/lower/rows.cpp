#include "graph/lower/rows.h"

#include <algorithm>
#include <set>

#include "graph/base/fail.h"
#include "graph/primitives/call_site.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// Whether two counts are one, or are computed alike from the same tensors.
bool are_same_count(const Program& program, TensorId a, TensorId b, int depth = 0) {
  if (a == b) return true;
  const auto writer = [&](TensorId id) {
    return std::ranges::find(program.primitives, id, &Primitive::output);
  };
  const auto first = writer(a);
  const auto second = writer(b);
  const auto end = program.primitives.end();
  if (depth > 64 || first == end || second == end || !first->is_map() || !second->is_map())
    return false;
  Expr renamed = second->value;
  for (const TensorId theirs : second->reads()) {
    for (const TensorId ours : first->reads()) {
      if (!program.tensors[ours].shape.empty() || !program.tensors[theirs].shape.empty() ||
          !are_same_count(program, ours, theirs, depth + 1)) {
        continue;
      }
      renamed = replace(renamed, load(theirs, DataType::I32, {}), load(ours, DataType::I32, {}));
    }
  }
  return renamed == first->value;
}

bool keeps_rows_apart(const Primitive& primitive, const Expr& loaded) {
  const Expr& row = loaded.operand(0);
  if (primitive.is_special() || primitive.store.empty() || row != primitive.store[0]) return false;
  const Contraction* contraction = primitive.contraction();
  const auto slides = [&](const Window& window, int axis) {
    return row->depends_on(axis) && (window.taps > 1 || window.stride > 1 || window.pad > 0);
  };
  return contraction == nullptr ||
         !(slides(contraction->rows, kRow) || slides(contraction->columns, kColumn));
}

/// Splits axis `axis`, of `extent` points, into a sample and the old axis.
struct SampleSplit {
  Expr sample;
  Bindings old_axes;

  SampleSplit(int axis, const Extent& extent, const Extent& samples)
      : sample(variable(axis, samples * extent) / extent),
        old_axes{{axis, variable(axis, samples * extent) % extent}} {}
};

SampleSplit widen(const Program& program, Primitive& primitive, const Extent& samples) {
  if (auto* contraction = std::get_if<Contraction>(&primitive.kind)) {
    const bool shares_weights = std::ranges::none_of(
        find_all(contraction->weight, Op::Load),
        [&](const Expr& node) { return program.tensors[node->id].sample_depth.has_value(); });
    Extent& extent = shares_weights ? contraction->batch : contraction->groups;
    const SampleSplit split(shares_weights ? kBatch : kGroup, extent, samples);
    extent *= samples;
    primitive.extents = contraction->extents();
    return split;
  }
  if (auto* recurrence = std::get_if<Recurrence>(&primitive.kind)) {
    const SampleSplit split(kInstance, recurrence->instances, samples);
    recurrence->instances *= samples;
    return split;
  }
  if (auto* selection = std::get_if<Selection>(&primitive.kind)) {
    const SampleSplit split(kList, selection->lists, samples);
    selection->lists *= samples;
    return split;
  }
  if (auto* call = std::get_if<CustomCall>(&primitive.kind)) {
    call_for_each_sample(*call, program, primitive.output);
    return {0, 1, samples};
  }
  primitive.serial_form.reset();
  if (!primitive.is_map()) {
    fail(ErrorCode::Unsupported, "it cannot be part of a model that is run on each sample");
  }
  SampleSplit split(0, 1, samples);
  split.old_axes = bind_axes(variables_for(primitive.extents, 1));
  primitive.extents.insert(primitive.extents.begin(), samples);
  return split;
}

void add_sample_axis(const Program& program, Primitive& primitive) {
  const Extents& shape = program.tensors[primitive.output].shape;
  const SampleSplit split = widen(program, primitive, shape[0]);
  const auto of_sample = [&](Indices at) {
    at.insert(at.begin(), split.sample);
    return at;
  };
  primitive.transform_expressions([&](const Expr& root) {
    return rewrite(substitute(root, split.old_axes), [&](const Expr& node) {
      if (node->op != Op::Load || !program.tensors[node->id].sample_depth) return node;
      return load(node->id, node->type, of_sample(node->operands));
    });
  });
  if (auto* recurrence = std::get_if<Recurrence>(&primitive.kind)) {
    for (std::vector<Phase>* phases : {&recurrence->start, &recurrence->step}) {
      for (Phase& phase : *phases) phase.store = of_sample(phase.store);
    }
  }
  if (primitive.is_special()) {
    primitive.extents = shape;
    primitive.store = variables_for(shape);
  } else {
    primitive.store = of_sample(substitute(primitive.store, split.old_axes));
  }
}

}  // namespace

bool follow_counts(Program& program, size_t first) {
  for (const Primitive& primitive : std::span(program.primitives).subspan(first)) {
    TensorSlot& output = program.tensors[primitive.output];
    for (const TensorId id : primitive.reads()) {
      const TensorSlot& list = program.tensors[id];
      if (!list.count) continue;
      if (primitive.is_special() || output.shape.empty() || output.shape[0] != list.shape[0] ||
          (output.count && !are_same_count(program, *output.count, *list.count))) {
        return false;
      }
      for (const Expr& root : primitive.expressions()) {
        for (const Expr& loaded : loads_of(root, id)) {
          if (!keeps_rows_apart(primitive, loaded)) return false;
        }
      }
      output.count = output.count.value_or(*list.count);
    }
  }
  return true;
}

void add_sample_axes(Program& program, size_t first) {
  const std::span<Primitive> fresh = std::span(program.primitives).subspan(first);
  std::set<TensorId> widened;
  for (const Primitive& primitive : fresh) {
    TensorSlot& output = program.tensors[primitive.output];
    for (const TensorId id : primitive.reads()) {
      const TensorSlot& source = program.tensors[id];
      if (!source.sample_depth) continue;
      if (widened.insert(primitive.output).second) {
        output.shape.insert(output.shape.begin(), source.shape[0]);
        element_count(output.shape);  // Checks the limits.
        output.strides = row_major_strides(output.shape);
        output.sample_depth = source.sample_depth;
        output.count = source.count;
      }
      require(output.shape[0] == source.shape[0] &&
                  output.count.has_value() == source.count.has_value() &&
                  (!output.count || are_same_count(program, *output.count, *source.count)),
              "its inputs stand for different numbers of samples");
    }
  }
  bool has_no_samples = false;
  for (Primitive& primitive : fresh) {
    if (!widened.contains(primitive.output)) continue;
    TensorSlot& output = program.tensors[primitive.output];
    if (output.shape[0] > 0) {
      add_sample_axis(program, primitive);
      continue;
    }
    output.role = Role::Constant;
    output.data = allocate(output.type, pin(output.shape)).tensor;
    has_no_samples = true;
  }
  if (!has_no_samples) return;
  std::erase_if(program.primitives, [&](const Primitive& primitive) {
    return program.tensors[primitive.output].role == Role::Constant;
  });
}

}  // namespace ocellus
