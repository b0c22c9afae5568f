// If, Loop and Scan. Of an If, the branch that is taken is lowered in place.
#include "graph/ops/control/loops.h"

namespace ocellus {
namespace {

void set_outputs(Lowering& op, const std::vector<Value>& results) {
  for (int i = 0; i < std::ssize(results); ++i) op.set_output(i, results[i]);
}

void choose_branch(Lowering& op) {
  const std::vector<Value> results =
      op.lower_body(is_true(op, op.input(0)) ? "then_branch" : "else_branch", {});
  require(results.size() >= op.node.outputs.size(), "the branch gives too few outputs");
  set_outputs(op, results);
}

std::vector<Value> inputs_from(const Lowering& op, int first) {
  std::vector<Value> values;
  for (int i = first; i < op.input_count(); ++i) values.push_back(op.input(i));
  return values;
}

/// The body's outputs from position `first` on.
std::vector<TensorInfo> collections_from(const Lowering& op, size_t first) {
  const std::vector<TensorInfo>& declared = op.node.graph("body").outputs;
  require(declared.size() >= first, "the body gives too few outputs");
  return slice(declared, first);
}

void loop(Lowering& op) {
  const Value yes = op.constant(make_tensor(DataType::Bool, {}, {1}));
  const Value given = op.operand(1).value_or(yes);
  // In a trip the condition is true.
  const Value holds = given.rank() == 0
                          ? yes
                          : op.constant(make_tensor(DataType::Bool, Shape(given.rank(), 1), {1}));
  const std::vector<Value> start = inputs_from(op, 2);
  const size_t end = 1 + start.size();
  const auto body = [&](const Value& number, const std::vector<Value>& state) {
    const std::vector<Value> results = op.lower_body("body", concatenate({number, holds}, state));
    return Trip{op.has_input(1) ? results[0] : yes, slice(results, 1, end), slice(results, end)};
  };
  set_outputs(op, lower_loop(op, {op.operand(0), given, start, collections_from(op, end), body}));
}

Value take_slice(Lowering& op, const Value& x, int axis, const Expr& position) {
  Extents shape = x.shape;
  shape.erase(shape.begin() + axis);
  return op.map(x.type, shape, [&](Indices at) {
    at.insert(at.begin() + axis, position);
    return x(at);
  });
}

/// Moves the first axis to `axis`.
Value place_trips(Lowering& op, const Value& x, int axis, bool backwards) {
  Extents shape = slice(x.shape, 1);
  shape.insert(shape.begin() + axis, x.shape[0]);
  return op.map(x.type, shape, [&](Indices at) {
    const Expr trip = backwards ? x.shape[0] - 1 - at[axis] : at[axis];
    at.erase(at.begin() + axis);
    return x(concatenate({trip}, at));
  });
}

std::vector<Value> scan_sequence(Lowering& op, const std::vector<Value>& inputs) {
  const int64_t count = op.node.integer("num_scan_inputs");
  require(count <= std::ssize(inputs), "it has fewer inputs than 'num_scan_inputs'");
  const size_t states = inputs.size() - count;
  const std::vector<Value> scanned = slice(inputs, states);
  const auto setting = [&](const char* name, size_t position) {
    const Shape list = op.node.integers(name, Shape{});
    return position < list.size() ? list[position] : 0;
  };
  const auto axis_of = [&](size_t i) { return scanned[i].axis(setting("scan_input_axes", i)); };
  const Extent length = scanned[0].shape[axis_of(0)];
  for (size_t i = 0; i < scanned.size(); ++i)
    require(scanned[i].shape[axis_of(i)] == length, "the scanned inputs differ in length");

  const Value yes = op.constant(make_tensor(DataType::Bool, {}, {1}));
  const auto body = [&](const Value& number, std::vector<Value> arguments) {
    const Expr trip = to_index(number.scalar(), {0, length - 1});
    for (size_t i = 0; i < scanned.size(); ++i) {
      const bool backwards =
          setting("scan_input_directions", i) != 0 || setting("directions", i) != 0;
      arguments.push_back(
          take_slice(op, scanned[i], axis_of(i), backwards ? length - 1 - trip : trip));
    }
    const std::vector<Value> results = op.lower_body("body", arguments);
    return Trip{yes, slice(results, 0, states), slice(results, states)};
  };
  const Value limit = op.map(DataType::I64, {}, [&](const Indices&) { return index(length); });
  std::vector<Value> outputs = lower_loop(
      op, {limit, yes, slice(inputs, 0, states), collections_from(op, states), body, scanned});
  for (size_t i = 0; states + i < outputs.size(); ++i) {
    Value& output = outputs[states + i];
    output = place_trips(op, output, output.axis(setting("scan_output_axes", i)),
                         setting("scan_output_directions", i) != 0);
  }
  return outputs;
}

/// Opset 8 puts a batch axis in front of everything.
std::vector<Value> scan_batch(Lowering& op) {
  if (op.has_input(0)) fail(ErrorCode::Unsupported, "'sequence_lens' is not supported");
  const Extent batch = op.input_of_rank(1, 1, true).shape[0];
  const Value yes = op.constant(make_tensor(DataType::Bool, {}, {1}));
  const auto body = [&](const Value& number, const std::vector<Value>&) {
    std::vector<Value> inputs;
    for (const Value& x : inputs_from(op, 1))
      inputs.push_back(take_slice(op, x, x.axis(0), to_index(number.scalar(), {0, batch - 1})));
    return Trip{yes, {}, scan_sequence(op, inputs)};
  };
  const Value limit = op.map(DataType::I64, {}, [&](const Indices&) { return index(batch); });
  return lower_loop(op, {limit, yes, {}, collections_from(op, 0), body});
}

void scan(Lowering& op) {
  set_outputs(op, op.node.opset < 9 ? scan_batch(op) : scan_sequence(op, inputs_from(op, 0)));
}

}  // namespace

void add_control_flow(Operators& table) {
  const Arity some(1, Arity::kAny);
  table.insert({
      {"If", {1, {required("then_branch"), required("else_branch")}, choose_branch, some}},
      {"Loop", {{0, Arity::kAny}, {required("body")}, loop, some}},
      {"Scan",
       {some,
        {required("body"), required(at_least("num_scan_inputs", 1)), "directions",
         "scan_input_axes", "scan_input_directions", "scan_output_axes", "scan_output_directions"},
        scan,
        some}},
  });
}

}  // namespace ocellus
