// Operators that handle a tensor's outermost axis themselves: the two that the importer puts around
// a Model to run it on each sample, and Concat of lists with live counts.
#include "graph/ops/control/rows.h"

#include <algorithm>

#include "graph/ops/control/ports.h"

namespace ocellus {
namespace {

/// From [B, ...] to B samples of [1, ...], of which the operators downstream see one.
bool each_sample(Lowering& op) {
  const Value x = op.input(0);
  const TensorSlot from = op.slot(x);
  // An open batch gets its samples even if it has one, so that one plan serves every batch.
  if (x.rank() == 0 || (!from.count && (from.sample_depth ? x.shape[0] == 1 : x.shape[0].is(1)))) {
    op.set_output(0, x);
    return true;
  }
  if (from.sample_depth) {
    fail(ErrorCode::Unsupported,
         "a model that is run on each sample runs another on each of {} samples", x.shape[0]);
  }
  const Extents sample = with(x.shape, 0, 1);
  const Value all = op.reshape(x, concatenate({x.shape[0]}, sample));
  op.slot(all).count = from.count;
  op.slot(all).sample_depth = op.node.integer("depth");
  op.set_output(0, {all.id, x.type, sample});
  return true;
}

bool join_samples(Lowering& op) {
  const Value x = op.input(0);
  const TensorSlot from = op.slot(x);
  if (from.sample_depth != op.node.integer("depth")) {
    op.set_output(0, x);
    return true;
  }
  const bool has_batch_axis = x.rank() > 0 && x.shape[0] == 1;
  Extents shape = has_batch_axis ? Extents(with(x.shape, 0, from.shape[0])) : from.shape;
  // A single sample gains no axis, whether the batch is open or fixed.
  if (!has_batch_axis && !from.count && from.shape[0] == 1) shape = x.shape;
  const Value joined = op.reshape({x.id, x.type, from.shape}, shape);
  op.slot(joined).count = from.count;
  op.set_output(0, joined);
  return true;
}

/// The live rows of each list follow those of the one before. Their count is the sum.
bool join_lists(Lowering& op) {
  const Value first = op.input(0);
  if (first.rank() == 0 || first.axis(op.node.integer("axis", 1)) != 0) return false;
  std::vector<Value> lists;
  std::vector<Expr> counts;
  Extent rows = 0;
  for (int i = 0; i < op.input_count(); ++i) {
    const Value& list = lists.emplace_back(op.input(i));
    if (op.slot(list).sample_depth || list.type != first.type || list.rank() != first.rank() ||
        slice(list.shape, 1) != slice(first.shape, 1)) {
      return false;
    }
    const std::optional<TensorId> count = op.slot(list).count;
    counts.push_back(count ? to_index(load(*count, DataType::I32, {}), {0, list.shape[0]})
                           : index(list.shape[0]));
    rows += list.shape[0];
  }
  // Two lists at a time keep a kernel's arguments few, however many there are.
  Value joined = first;
  Expr total = counts[0];
  for (size_t i = 1; i < lists.size(); ++i) {
    joined =
        op.map(first.type, with(first.shape, 0, joined.shape[0] + lists[i].shape[0]),
               [&](const Indices& at) {
                 return select(at[0] < total, joined(at), lists[i](with(at, 0, at[0] - total)));
               });
    const Value sum = op.map(DataType::I32, {}, [&](const Indices&) { return total + counts[i]; });
    total = to_index(sum.scalar(), {0, rows});
    // Lists with the same counts give the same sum, so their results can be used together.
    if (i + 1 == lists.size()) op.slot(joined).count = sum.id;
  }
  op.set_output(0, joined);
  return true;
}

/// Whether a Reshape of a list leaves its rows as they are, however many there are.
bool keeps_any_rows(const Lowering& op) {
  const Value list = op.input(0);
  const Extents asked =
      op.node.has("shape") ? Extents(op.node.integers("shape")) : op.known_sizes(1);
  if (asked.empty() || asked[0] > 0) return false;
  const Extents row = slice(asked, 1);
  return asked[0] == 0 || std::ranges::any_of(row, [](const Extent& x) { return x <= 0; }) ||
         element_count(row) == element_count(slice(list.shape, 1));
}

/// Whether the node's first axis is one of these, where none at all means any.
bool names_first_axis(const Lowering& op, const Shape& axes) {
  return axes.empty() ||
         std::ranges::any_of(axes, [&](int64_t axis) { return op.input(0).axis(axis) == 0; });
}

/// Whether two of its inputs may be matched row by row, and differ in their rows.
bool pairs_rows(const Lowering& op) {
  // Their other inputs are weights, or tables, frames and sizes that a row looks up.
  const auto layers = {"Conv",   "ConvInteger",   "ConvTranspose", "Gemm",
                       "MatMul", "MatMulInteger", "QLinearConv",   "QLinearMatMul"};
  const auto look_ups = {"AlignBoxes", "BoxMasks",    "CropResize", "Gather",  "GatherND",  "Pad",
                         "Slice",      "SquareBoxes", "ToPixels",   "UndoFit", "WarpAffine"};
  if (std::ranges::count(look_ups, op.node.op) > 0 ||
      (std::ranges::count(layers, op.node.op) > 0 && op.input(0).rank() > 1))
    return false;
  const bool broadcasts = op.node.op != "Concat";
  for (int i = 0; i < op.input_count(); ++i) {
    const Operand list = op.operand(i);
    for (int k = 0; list && op.slot(*list).count && k < op.input_count(); ++k) {
      const Operand other = op.operand(k);
      if (other && other->rank() == list->rank() && !(broadcasts && other->shape[0].is(1)) &&
          other->shape[0] != list->shape[0])
        return true;
    }
  }
  return false;
}

}  // namespace

bool needs_row_count(const Lowering& op) {
  const std::string& name = op.node.op;
  if (name == "Reshape") return !keeps_any_rows(op);
  if (name == "Squeeze") return names_first_axis(op, op.integers("axes", 1).value_or(Shape{}));
  if (name == "Split") return names_first_axis(op, {op.node.integer("axis", 0)});
  if (name != "Expand") return pairs_rows(op);
  const Extents shape = op.known_sizes(1);
  return shape.size() > op.input(0).shape.size() ||
         (shape.size() == op.input(0).shape.size() && shape[0] != 1);
}

void add_rows(Operators& table) {
  const auto add = [&](const char* name, bool (*lower)(Lowering&)) {
    table.emplace(name, Operator{.inputs = 1,
                                 .attributes = {required(at_least("depth", 0))},
                                 .lower = lower,
                                 .lower_rows = lower});
  };
  add("ocellus.EachSample", each_sample);
  add("ocellus.JoinSamples", join_samples);
  add_ports(table);
  table.at("Concat").lower_rows = join_lists;
  set_emptiness(table, Emptiness::Refused, {"ocellus.EachSample"});
}

}  // namespace ocellus
