// If, Loop and Scan, which are lowered in place: the branch that is taken, and each trip of a loop.
#include <algorithm>

#include "graph/ops/lowering.h"

namespace ocellus {
namespace {

constexpr int64_t kMaxTrips = 10'000;

bool is_true(const Lowering& op, const Value& condition,
             const std::vector<Value>& still_needed = {}) {
  require(condition.type == DataType::Bool && condition.size() == 1,
          "a condition must be one bool, not {} {}", name_of(condition.type),
          to_string(condition.shape));
  return to_integers(op.known(condition, still_needed))[0] != 0;
}

void check_trips(int64_t trips) {
  if (trips > kMaxTrips) fail(ErrorCode::Unsupported, "it passes the limit of {} trips", kMaxTrips);
}

void choose_branch(Lowering& op) {
  const std::vector<Value> results =
      op.lower_body(is_true(op, op.input(0)) ? "then_branch" : "else_branch", {});
  require(results.size() >= op.node.outputs.size(), "the branch gives too few outputs");
  for (int i = 0; i < std::ssize(results); ++i) op.set_output(i, results[i]);
}

/// The values of one output in each trip, along a new axis.
Value stack(Lowering& op, const std::vector<Value>& trips, int64_t axis,
            const TensorInfo& declared) {
  Extents part = trips.empty() ? Extents(fixed_shape(declared).value_or(Shape{})) : trips[0].shape;
  const int position = normalise_axis(axis, static_cast<int>(part.size()) + 1);
  part.insert(part.begin() + position, trips.empty() ? 0 : 1);
  if (trips.empty()) return op.declare(declared.type, part);
  std::vector<Operand> parts;
  for (const Value& trip : trips) {
    require(trip.shape == trips[0].shape, "output '{}' changes its shape between trips",
            declared.name);
    parts.emplace_back(op.reshape(trip, part));
  }
  return op.call("Concat", parts, {{"axis", position}});
}

/// What a loop carries from trip to trip, and what it collects from each.
struct LoopValues {
  std::vector<Value> state;
  std::vector<std::vector<Value>> collected;

  /// `results` are the new state, then one for each collection.
  void take(const std::vector<Value>& results) {
    std::copy_n(results.begin(), state.size(), state.begin());
    for (size_t i = 0; i < collected.size(); ++i) collected[i].push_back(results[state.size() + i]);
  }

  /// Those of the latest trip. Earlier ones were kept at earlier cuts.
  std::vector<Value> latest() const {
    std::vector<Value> values = state;
    for (const auto& trips : collected) {
      if (!trips.empty()) values.push_back(trips.back());
    }
    return values;
  }
};

LoopValues start_loop(const std::vector<Value>& state, size_t results) {
  require(results >= state.size(), "the body gives too few outputs");
  return {state, std::vector<std::vector<Value>>(results - state.size())};
}

std::vector<Value> inputs_from(const Lowering& op, int first) {
  std::vector<Value> values;
  for (int i = first; i < op.input_count(); ++i) values.push_back(op.input(i));
  return values;
}

void loop(Lowering& op) {
  const std::vector<TensorInfo>& declared = op.node.graph("body").outputs;
  require(!declared.empty(), "the body gives no condition");
  LoopValues values = start_loop(inputs_from(op, 2), declared.size() - 1);
  const int64_t trips = op.has_input(0) ? op.known_integer(0) : INT64_MAX;
  Value condition =
      op.has_input(1) ? op.input(1) : op.constant(make_tensor(DataType::Bool, {}, {1}));
  for (int64_t trip = 0; trip < trips && is_true(op, condition, values.latest()); ++trip) {
    check_trips(trip + 1);
    const Value number = op.constant(make_integer_tensor(DataType::I64, {}, {trip}));
    const std::vector<Value> results =
        op.lower_body("body", concatenate({number, condition}, values.state));
    if (op.has_input(1)) condition = results[0];
    values.take(slice(results, 1));
  }
  int output = 0;
  for (const Value& value : values.state) op.set_output(output++, value);
  for (const auto& collection : values.collected) {
    op.set_output(output, stack(op, collection, 0, declared[output + 1]));
    ++output;
  }
}

Value take_slice(Lowering& op, const Value& x, int axis, int64_t position) {
  Extents shape = x.shape;
  shape.erase(shape.begin() + axis);
  return op.map(x.type, shape, [&](Indices at) {
    at.insert(at.begin() + axis, index(position));
    return x(at);
  });
}

std::vector<Value> scan_sequence(Lowering& op, const std::vector<Value>& inputs) {
  const int64_t count = op.node.integer("num_scan_inputs");
  require(count <= std::ssize(inputs), "it has fewer inputs than 'num_scan_inputs'");
  const std::vector<TensorInfo>& declared = op.node.graph("body").outputs;
  const std::vector<Value> scanned = slice(inputs, inputs.size() - count);
  LoopValues values = start_loop(slice(inputs, 0, inputs.size() - count), declared.size());
  const auto setting = [&](const char* name, size_t position) {
    const Shape list = op.node.integers(name, Shape{});
    return position < list.size() ? list[position] : 0;
  };
  const int64_t trips = scanned[0].shape[scanned[0].axis(setting("scan_input_axes", 0))];
  check_trips(trips);
  for (int64_t trip = 0; trip < trips; ++trip) {
    std::vector<Value> arguments = values.state;
    for (size_t i = 0; i < scanned.size(); ++i) {
      const int axis = scanned[i].axis(setting("scan_input_axes", i));
      require(scanned[i].shape[axis] == trips, "the scanned inputs differ in length");
      const bool backwards =
          setting("scan_input_directions", i) != 0 || setting("directions", i) != 0;
      arguments.push_back(take_slice(op, scanned[i], axis, backwards ? trips - 1 - trip : trip));
    }
    values.take(op.lower_body("body", arguments));
  }
  std::vector<Value> outputs = values.state;
  for (size_t i = 0; i < values.collected.size(); ++i) {
    if (setting("scan_output_directions", i) != 0) std::ranges::reverse(values.collected[i]);
    outputs.push_back(
        stack(op, values.collected[i], setting("scan_output_axes", i), declared[outputs.size()]));
  }
  return outputs;
}

/// Opset 8 puts a batch axis in front of everything.
std::vector<Value> scan_batch(Lowering& op) {
  if (op.has_input(0)) fail(ErrorCode::Unsupported, "'sequence_lens' is not supported");
  const std::vector<TensorInfo>& declared = op.node.graph("body").outputs;
  LoopValues samples = start_loop({}, declared.size());
  const int64_t batch = op.input_of_rank(1, 1, true).shape[0];
  check_trips(batch);
  for (int64_t sample = 0; sample < batch; ++sample) {
    std::vector<Value> inputs;
    for (const Value& x : inputs_from(op, 1))
      inputs.push_back(take_slice(op, x, x.axis(0), sample));
    samples.take(scan_sequence(op, inputs));
  }
  std::vector<Value> outputs;
  for (const auto& each : samples.collected)
    outputs.push_back(stack(op, each, 0, declared[outputs.size()]));
  return outputs;
}

void scan(Lowering& op) {
  int position = 0;
  for (const Value& value :
       op.node.opset < 9 ? scan_batch(op) : scan_sequence(op, inputs_from(op, 0))) {
    op.set_output(position++, value);
  }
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
