#include "graph/lower/in_place.h"

#include <algorithm>
#include <cmath>

#include "graph/primitives/cost.h"

namespace ocellus {
namespace {

using Values = std::vector<Operand>;

// A loop with a constant count is unrolled if it is short. A longer one is if it has small layers,
// such as a recurrent layer over a fixed length, and collects nothing: what it collects would go to
// another place in each iteration, and so take another kernel.
constexpr int64_t kShortLoopIterations = 16;
constexpr int64_t kMostLayerIterations = 128;
constexpr int64_t kMostLayerPrimitives = 8192;
/// Where the lowering asks for unrolling.
constexpr int64_t kMostUnrolledIterations = 10'000;

/// This much work takes as long as a few launches, and bounds what is wasted past a loop's end.
constexpr double kOperationsInLaunch = 4e6;
constexpr int64_t kMostIterationsInLaunch = 32;
constexpr int64_t kPrimitivesInLaunch = 640;

void check_iteration(RegionLowering& region, const Body& body, const Values& results) {
  check_condition(body.origin, results[0].value().type, results[0].value().shape);
  for (size_t i = 0; i < body.state_count(); ++i)
    check_state(body.origin, region.value(body.parameters[kLoopInputs + i]).value().type,
                results[1 + i].value().type);
}

bool is_true(const Tensor& condition) { return to_integers(condition)[0] != 0; }

/// Its results. Nothing if it would end the region.
std::optional<Values> lower_body(RegionLowering& region, const Body& body,
                                 const Values& arguments) {
  if (!body.is_straight) return std::nullopt;
  for (const Name name : body.varying) region.value(name).reset();
  for (size_t i = 0; i < arguments.size(); ++i) region.value(body.parameters[i]) = arguments[i];
  if (lower_statements(region, body, 0) < body.statements.size()) return std::nullopt;
  return region.operands(body.results);
}

std::optional<Values> fold_if(RegionLowering& region, const Statement& branch,
                              const Value& condition) {
  check_condition(branch.origin, condition.type, condition.shape);
  if (!region.is_known(condition)) return std::nullopt;
  if (region.program().sizes) region.program().sizes->set_origin(branch.origin.describe());
  return lower_body(region, branch.bodies[is_true(region.known(condition)) ? 0 : 1], {});
}

Values state_in(const Body& body, const Values& results) {
  return slice(results, 1, 1 + body.state_count());
}

/// Nothing also if a result has a live count, which the next iteration could not follow.
std::optional<Values> lower_iteration(RegionLowering& region, const Body& body, const Value& number,
                                      const Values& state) {
  std::optional<Values> results = lower_body(region, body, concatenate({number, number}, state));
  if (!results ||
      std::ranges::any_of(*results, [&](const Operand& x) { return region.is_list(x); }))
    return std::nullopt;
  check_iteration(region, body, *results);
  return results;
}

Value iteration_number(Lowering& op, int64_t number) {
  return op.constant(make_integer_tensor(DataType::I64, {}, {number}));
}

/// Each collection, with the iterations along a new first axis.
Values stack_collections(Lowering& op, const Body& body, const std::vector<Values>& iterations) {
  Values stacks;
  for (size_t i = 1 + body.state_count(); i < body.results.size(); ++i) {
    const Extents shape = iterations[0][i].value().shape;
    Values rows;
    for (const Values& results : iterations) {
      require(exact(results[i].value().shape) == exact(shape),
              "{}: output '{}' changes its shape between iterations", body.origin.describe(),
              body.collections[stacks.size()].name);
      const Value& row = results[i].value();
      rows.emplace_back(op.map(row.type, concatenate<Extent>({1}, shape),
                               [&](const Indices& at) { return row(slice(at, 1)); }));
    }
    stacks.emplace_back(op.call("Concat", rows, {{"axis", 0}}));
  }
  return stacks;
}

/// What the primitives from `first` on amount to.
struct IterationLoad {
  int64_t primitives = 1;
  double operations = 1;  ///< Infinite if it is not known.
  bool has_layers = false;

  IterationLoad(RegionLowering& region, size_t first) {
    for (const Primitive& primitive : std::span(region.program().primitives).subspan(first)) {
      ++primitives;
      has_layers = has_layers || primitive.contraction() != nullptr;
      // Weights are dequantised and transposed ahead.
      if (region.is_known({primitive.output})) continue;
      operations += primitive.is_special() || !is_fixed(primitive.extents)
                        ? HUGE_VAL
                        : estimate_operations(primitive);
    }
  }

  int64_t most_unrolled() const {
    if (!has_layers || operations > kOperationsInLaunch) return 0;
    return std::min(kMostLayerIterations, kMostLayerPrimitives / primitives);
  }

  int64_t most_in_launch() const {
    const auto affordable = static_cast<int64_t>(kOperationsInLaunch / operations);
    return std::min({kPrimitivesInLaunch / primitives, affordable, kMostIterationsInLaunch});
  }
};

/// Nothing is then fused or folded from one iteration into the next, so all share their kernels.
void keep_apart(RegionLowering& region, const Values& carried) {
  for (const Operand& operand : carried) {
    const Value& value = operand.value();
    const bool is_kept = surely_at_most(value.size(), 1) || !region.is_known(value);
    region.program().tensors[value.id].is_kept = is_kept;
  }
}

bool keeps_shapes(const Values& before, const Values& after) {
  return std::ranges::equal(before, after, [](const Operand& a, const Operand& b) {
    return surely_equal(exact(a.value().shape), exact(b.value().shape));
  });
}

Value successor(Lowering& op, const Value& number) {
  return op.map(DataType::I64, {}, [&](const Indices&) { return number.scalar() + 1; });
}

/// The loop's outputs. Nothing if it turns out to be too long, or to follow its data.
std::optional<Values> unroll(RegionLowering& region, const Statement& loop,
                             const Values& operands) {
  const Body& body = loop.bodies[0];
  const Value& count = operands[0].value();
  check_iteration_count(loop.origin, count.type, count.shape);
  check_condition(loop.origin, operands[1].value().type, operands[1].value().shape);
  const bool must = region.unrolls_loops();
  const std::optional<Tensor> known_count =
      must && region.is_known(count) ? region.known(count) : region.cheap_constant(count);
  if (!known_count) return std::nullopt;
  const int64_t limit = to_integers(*known_count)[0];
  const bool is_plain = must || limit <= kShortLoopIterations;
  if (!is_plain && !body.collections.empty()) return std::nullopt;

  Lowering op = region.own_node(loop.origin);
  int64_t most = is_plain ? kMostUnrolledIterations : 1;
  Value number = iteration_number(op, 0);
  Value goes_on = operands[1].value();
  Values state = slice(operands, kLoopInputs);
  std::vector<Values> iterations;
  for (int64_t made = 0; made < limit; ++made) {
    const std::optional<Tensor> continues = is_plain && region.is_known(goes_on)
                                                ? region.known(goes_on)
                                                : region.cheap_constant(goes_on);
    if (continues && !is_true(*continues)) break;
    if (!continues || made >= most || (must && !region.unrolls_loops())) return std::nullopt;
    const size_t first = region.program().primitives.size();
    const std::optional<Values> results = lower_iteration(region, body, number, state);
    if (!results) return std::nullopt;
    const Values next = state_in(body, *results);
    require(limit < INT64_MAX || made == 0 || results->front().value().id != goes_on.id,
            "{}: the loop never ends", loop.origin.describe());
    number = is_plain ? iteration_number(op, made + 1) : successor(op, number);
    if (!is_plain) {
      if (!keeps_shapes(state, next)) return std::nullopt;
      if (made == 0) most = IterationLoad(region, first).most_unrolled();
      keep_apart(region, concatenate(next, {number}));
    }
    goes_on = results->front().value();
    state = next;
    iterations.push_back(*results);
  }
  if (!iterations.empty()) return concatenate(state, stack_collections(op, body, iterations));
  const std::vector<Value> collections = empty_collections(region, loop, operands);
  return concatenate(state, {collections.begin(), collections.end()});
}

bool lower_control(RegionLowering& region, const Statement& statement) {
  const std::optional<Values> operands = region.operands(statement.inputs);
  if (!operands) return false;
  return region.attempt([&] {
    const std::optional<Values> outputs =
        statement.kind == Statement::Kind::If
            ? fold_if(region, statement, operands->front().value())
            : unroll(region, statement, *operands);
    for (size_t i = 0; outputs && i < statement.outputs.size(); ++i)
      region.value(statement.outputs[i]) = (*outputs)[i];
    return outputs.has_value();
  });
}

/// Lowers an iteration that no run makes, to learn its shapes. It need not be valid at these sizes.
std::optional<Values> imagine_iteration(RegionLowering& region, const Statement& loop,
                                        const Values& operands) {
  std::optional<Values> results;
  region.attempt([&] {
    Lowering op = region.own_node(loop.origin);
    try {
      results = lower_iteration(region, loop.bodies[0], iteration_number(op, 0),
                                slice(operands, kLoopInputs));
    } catch (const Error&) {
      results.reset();
    }
    return false;
  });
  return results;
}

}  // namespace

size_t lower_statements(RegionLowering& region, const Body& body, size_t first) {
  for (const Statement& statement : std::span(body.statements).subspan(first)) {
    if (statement.is_break) break;
    if (!(statement.bodies.empty() ? region.lower_node(statement)
                                   : lower_control(region, statement)))
      break;
    ++first;
  }
  return first;
}

void check_condition(const Origin& origin, DataType type, const Extents& shape) {
  if (type == DataType::Bool && exact(element_count(shape)) == 1) return;
  fail(ErrorCode::InvalidModel, "{}: a condition must be one bool, not {} {}", origin.describe(),
       name_of(type), to_string(shape));
}

void check_iteration_count(const Origin& origin, DataType type, const Extents& shape) {
  if (is_integer(type) && element_count(shape) == 1) return;
  fail(ErrorCode::InvalidModel, "{}: the count of iterations must be one integer",
       origin.describe());
}

void check_state(const Origin& origin, DataType before, DataType after) {
  if (before == after) return;
  fail(ErrorCode::InvalidModel, "{}: the body turns its state from {} into {}", origin.describe(),
       name_of(before), name_of(after));
}

std::vector<Value> empty_collections(RegionLowering& region, const Statement& loop,
                                     const Values& operands) {
  const Body& body = loop.bodies[0];
  const auto is_declared = [](const TensorInfo& info) { return fixed_shape(info).has_value(); };
  const std::optional<Values> imagined = std::ranges::all_of(body.collections, is_declared)
                                             ? std::nullopt
                                             : imagine_iteration(region, loop, operands);
  Lowering op = region.own_node(loop.origin);
  std::vector<Value> collections;
  for (const TensorInfo& declared : body.collections) {
    Value row{.type = declared.type};
    if (imagined) {
      row = (*imagined)[1 + body.state_count() + collections.size()].value();
    } else if (declared.shape) {
      for (const Dimension& dimension : *declared.shape)
        row.shape.emplace_back(dimension.size.value_or(0));
    }
    collections.push_back(op.declare(row.type, concatenate<Extent>({0}, row.shape)));
  }
  return collections;
}

std::optional<Iterations> add_iterations(RegionLowering& region, const Body& body,
                                         const Values& results) {
  // What the host knows of one iteration would have to be valid past the loop's end.
  const auto is_on_host = [&](Name name) { return region.is_known(region.value(name).value()); };
  if (region.unrolls_loops() || !body.is_straight ||
      std::ranges::any_of(body.parameters, is_on_host) ||
      std::ranges::any_of(results, [&](const Operand& x) { return region.is_list(x); }))
    return std::nullopt;
  check_iteration(region, body, results);
  const Values given = region.operands(body.parameters).value();
  Values state = state_in(body, results);
  const IterationLoad load(region, 0);
  const int64_t count = load.most_in_launch();
  if (count <= 1 || !keeps_shapes(slice(given, kLoopInputs), state)) return std::nullopt;

  Lowering op = region.own_node(body.origin);
  const auto within_limit = [&](const Expr& continues, const Value& number) {
    return op.map(DataType::Bool, {}, [&](const Indices&) {
      return continues & (number.scalar() < given[1].value().scalar());
    });
  };
  std::vector<Values> iterations = {results};
  Value next = successor(op, given[0].value());
  Value goes_on = within_limit(results[0].value().scalar(), next);
  while (std::ssize(iterations) < count) {
    if (load.has_layers) keep_apart(region, concatenate(state, {next, goes_on}));
    region.speculate(
        goes_on, [&] { iterations.push_back(lower_iteration(region, body, next, state).value()); });
    const Values& latest = iterations.back();
    const Expr counts = goes_on.scalar();
    for (size_t i = 0; i < state.size(); ++i) {
      const Value before = state[i].value();
      state[i] = op.map(before.type, before.shape, [&](const Indices& at) {
        return select(counts, latest[1 + i].value()(at), before(at));
      });
    }
    next = op.map(DataType::I64, {},
                  [&](const Indices&) { return next.scalar() + cast(counts, DataType::I64); });
    goes_on = within_limit(counts & latest[0].value().scalar(), next);
  }
  const Values carried = concatenate(state, stack_collections(op, body, iterations));
  const std::optional<Tensor> continues = region.cheap_constant(results[0].value());
  if (continues && is_true(*continues))
    return Iterations{concatenate({results[0]}, carried), count};
  const Value made = op.map(
      DataType::I64, {}, [&](const Indices&) { return next.scalar() - given[0].value().scalar(); });
  return Iterations{concatenate({goes_on}, carried), count, made};
}

}  // namespace ocellus
