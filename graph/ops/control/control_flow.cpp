#include "graph/ops/control/control_flow.h"

namespace ocellus {
namespace {

void scan_length(Lowering& op) {
  const Shape axes = op.node.integers("axes");
  const auto length_of = [&](int i) { return exact(op.input(i).shape[op.input(i).axis(axes[i])]); };
  for (int i = 1; i < op.input_count(); ++i)
    require(length_of(i) == length_of(0), "the scanned inputs differ in length");
  op.output(DataType::I64, {}, [&](const Indices&) { return index(length_of(0)); });
}

void scan_slice(Lowering& op) {
  const Value x = op.input(0);
  const int axis = x.axis(op.node.integer("axis"));
  const Extent last = max(x.shape[axis] - 1, 0);
  const Expr iteration = to_index(op.input(1).scalar(), {0, last});
  Extents shape = x.shape;
  shape.erase(shape.begin() + axis);
  op.output(x.type, shape, [&](Indices at) {
    at.insert(at.begin() + axis, op.node.flag("backwards") ? last - iteration : iteration);
    return x(at);
  });
}

void scan_output(Lowering& op) {
  const Value x = op.input(0);
  const int axis = x.axis(op.node.integer("axis"));
  Extents shape = slice(x.shape, 1);
  shape.insert(shape.begin() + axis, x.shape[0]);
  op.output(x.type, shape, [&](Indices at) {
    const Expr iteration = op.node.flag("backwards") ? x.shape[0] - 1 - at[axis] : at[axis];
    at.erase(at.begin() + axis);
    return x(concatenate({iteration}, at));
  });
}

}  // namespace

const ScanParts& scan_parts() {
  // Never destroyed, like the table of operators.
  static const ScanParts& parts = *new ScanParts{
      of_shapes(
          {.inputs = {1, Arity::kAny}, .lower = scan_length, .emptiness = Emptiness::Handled}),
      {2, {}, scan_slice},
      {1, {}, scan_output}};
  return parts;
}

void add_control_flow(Operators& table) {
  const Arity some(1, Arity::kAny);
  table.insert({
      {"If", {1, {required("then_branch"), required("else_branch")}, nullptr, some}},
      {"Loop", {{0, Arity::kAny}, {required("body")}, nullptr, some}},
      {"Scan",
       {some,
        {required("body"), required(at_least("num_scan_inputs", 1)), "directions",
         "scan_input_axes", "scan_input_directions", "scan_output_axes", "scan_output_directions"},
        nullptr,
        some}},
  });
}

}  // namespace ocellus
