// RNN, GRU and LSTM. The input's part of every gate is one matrix product for the whole sequence;
// the rest is a Recurrence with an instance for each sample.
#include <algorithm>
#include <array>
#include <cctype>

#include "graph/ops/checks.h"
#include "graph/ops/math/contraction.h"
#include "graph/ops/quantised/dynamic_range.h"

namespace ocellus {
namespace {

using Activation = std::function<Expr(const Expr&)>;

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

/// The node's activations, each with its share of `activation_alpha` and `activation_beta`.
std::vector<Activation> read_activations(const Node& node,
                                         const std::vector<std::string>& defaults) {
  std::map<std::string, std::vector<float>> parameters;
  for (const std::string name : {"alpha", "beta"}) {
    if (node.has("activation_" + name)) parameters[name] = node.reals("activation_" + name);
  }
  const auto take = [&](const std::string& name, Node& into) {
    std::vector<float>& left = parameters[name];
    if (left.empty()) return;
    into.attributes[name] = left[0];
    left.erase(left.begin());
  };
  std::vector<Activation> activations;
  for (const std::string& name : node.texts("activations", defaults)) {
    Node settings;
    if (const bool affine = equal_ignoring_case(name, "Affine");
        affine || equal_ignoring_case(name, "ScaledTanh")) {
      take("alpha", settings);
      take("beta", settings);
      const float alpha = settings.real("alpha", 1.0F);
      const float beta = settings.real("beta", affine ? 0.0F : 1.0F);
      activations.emplace_back([=](const Expr& x) {
        return affine ? x * alpha + beta : apply(Op::Tanh, x * beta) * alpha;
      });
      continue;
    }
    const auto found = std::ranges::find_if(operators(), [&](const auto& entry) {
      return entry.second.formula && equal_ignoring_case(entry.first, name);
    });
    require(found != operators().end(), "unknown activation '{}'", name);
    for (const AttributeRule& rule : found->second.attributes)
      take(std::string(rule.name), settings);
    activations.emplace_back([settings, formula = found->second.formula](const Expr& x) {
      return formula(x, settings);
    });
  }
  require(activations.size() >= defaults.size(), "it needs {} activations", defaults.size());
  return activations;
}

/// DynamicQuantizeLSTM's weights are bytes, and it quantises what they multiply as it goes.
bool has_byte_weights(const Lowering& op) { return op.input_count() > 8; }

/// The weights that are input 1 or 2, as [directions, gates * size, depth].
Value layer_weights(Lowering& op, int input) {
  const Value stored = op.input_of_rank(input, 3);
  if (!has_byte_weights(op)) return stored;
  const Extents shape = {stored.shape[0], stored.shape[2], stored.shape[1]};
  const auto parameter = [&](int position, const Indices& at) {
    const Value values = op.input(position);
    require(values.shape == Extents{shape[0]} || values.shape == Extents{shape[0], shape[1]},
            "input '{}' of {} does not fit weights of {}", op.node.inputs[position],
            to_string(values.shape), to_string(stored.shape));
    return cast(values(slice(at, 0, values.rank())), DataType::F32);
  };
  return op.map(DataType::F32, shape, [&](const Indices& at) {
    const Expr value = cast(stored({at[0], at[2], at[1]}), DataType::F32);
    return (value - parameter(7 + 2 * input, at)) * parameter(6 + 2 * input, at);
  });
}

Value multiply_by_bytes(Lowering& op, const Expr& direction) {
  const auto own = [&](int input) {
    const Value all = op.input(input);
    return op.map(all.type, slice(all.shape, 1),
                  [&](const Indices& at) { return all(concatenate({direction}, at)); });
  };
  return op.call("com.microsoft.DynamicQuantizeMatMul", {op.input(0), own(1), own(8), own(9)});
}

/// One direction of a layer. For each sample the state has rows of scratch, then a row for the
/// hidden values before each step and after the last. So the scratch has a fixed place at any
/// length.
class Cell {
 public:
  Cell(Lowering& lowering, int64_t gates, int64_t direction, bool backwards)
      : op(lowering),
        steps(op.input_of_rank(0, 3).shape[op.node.flag("layout") ? 1 : 0]),
        batch(op.input(0).shape[op.node.flag("layout") ? 0 : 1]),
        size(op.input_of_rank(2, 3).shape[has_byte_weights(op) ? 1 : 2]),
        state(op.declare(op.input(0).type, {batch, steps + 1 + scratch_rows(op, gates), size})),
        unit(variable(kElement, size)),
        gates_(gates),
        direction_(index(direction)),
        backwards_(backwards) {
    const Value weights = layer_weights(op, 1);
    require(
        size > 0 && weights.shape[0] > direction &&
            recurrent_.shape == Extents{weights.shape[0], gates * size, size} &&
            weights.shape[1] == gates * size &&
            (!op.has_input(3) || op.input(3).shape == Extents{weights.shape[0], 2 * gates * size}),
        "weights {} and {}, or the bias, do not fit", to_string(weights.shape),
        to_string(recurrent_.shape));
    if (op.has_input(4) && direction == 0) check_within(op, op.input(4), {0, steps}, "a length");
    inputs_ = has_byte_weights(op)
                  ? multiply_by_bytes(op, direction_)
                  : multiply_matrices(
                        op, x_.type, x_.shape, x_, {weights.shape[2], gates * size},
                        [&](const Indices& at) { return weights({direction_, at[1], at[0]}); });
  }

  Expr length(const Expr& sample) const {
    return op.has_input(4) ? to_index(op.input(4).flat(sample), {0, steps}) : index(steps);
  }
  /// From a step to its place in the sequence, and back.
  Expr time(const Expr& sample, const Expr& step) const {
    return backwards_ ? length(sample) - 1 - step : step;
  }

  Expr hidden_row(const Expr& step) const { return step + scratch_rows(op, gates_); }
  Indices hidden(int later = 0) const { return {sample_, hidden_row(step_ + later), unit}; }
  Indices scratch(const Expr& row, const Expr& column) const { return {sample_, row, column}; }
  Indices scratch(int64_t row) const { return scratch(index(row), unit); }

  Expr initial(int input) const {
    if (!op.has_input(input)) return number(x_.type, 0);
    return op.input(input)(batch_first_ ? Indices{sample_, direction_, unit}
                                        : Indices{direction_, sample_, unit});
  }
  Expr parameter(int input, const Expr& position) const {
    return op.has_input(input) ? op.input(input)({direction_, position}) : number(x_.type, 0);
  }
  /// The input's part of a row of the gates, with its bias.
  Expr from_input(const Expr& row) const {
    const Expr t = time(sample_, step_);
    return inputs_(batch_first_ ? Indices{sample_, t, row} : Indices{t, sample_, row}) +
           parameter(3, row);
  }
  /// The recurrent part, likewise, of the state's row `source`.
  Expr from_state(const Expr& row, const Indices& source) const {
    return parameter(3, row + gates_ * size) + op.reduce(Op::Add, {size}, [&](const Indices& k) {
      return recurrent_({direction_, row, k[0]}) * state(with(source, 2, k[0]));
    });
  }
  Expr clipped(const Expr& x) const {
    return op.node.has("clip") ? clamp(x, -op.node.real("clip"), op.node.real("clip")) : x;
  }

  /// Puts the sums of the first `count` gates into the first rows of scratch.
  std::vector<Phase> sum_gates(int64_t count) const {
    const Expr row = variable(kElement, count * size);
    std::vector<Phase> phases;
    if (has_byte_weights(op)) phases.push_back({size, scratch(gates_ + 1), quantised_hidden()});
    const Indices source = phases.empty() ? hidden() : phases[0].store;
    phases.push_back(
        {count * size, scratch(row / size, row % size), from_input(row) + from_state(row, source)});
    return phases;
  }

  void run(std::vector<Phase> start, const std::vector<Phase>& step) const {
    start.push_back({size, {sample_, hidden_row(index(0)), unit}, initial(5)});
    op.add({Recurrence{batch, length(sample_), start, step}, state.id, state.shape,
            variables_for(state.shape)});
  }

  Lowering& op;
  Extent steps;
  Extent batch;
  Extent size;
  Value state;
  Expr unit;

 private:
  /// One for each gate, one more, and one for the quantised hidden values.
  static int64_t scratch_rows(const Lowering& op, int64_t gates) {
    return gates + (has_byte_weights(op) ? 2 : 1);
  }

  /// Rounded to 256 steps of the sample's own range.
  Expr quantised_hidden() const {
    const auto extreme = [&](Op fold) {
      return op.reduce(fold, {size},
                       [&](const Indices& k) { return state(with(hidden(), 2, k[0])); });
    };
    const Expr least = extreme(Op::Min);
    const Expr scale = dynamic_scale(least, extreme(Op::Max));
    const Expr zero = dynamic_zero_point(least, scale);
    return min(max(apply(Op::Rint, state(hidden()) / scale), -zero), 255 - zero) * scale;
  }

  Value x_ = op.input(0);
  Value recurrent_ = layer_weights(op, 2);
  bool batch_first_ = op.node.flag("layout");
  int64_t gates_;
  Expr direction_;
  bool backwards_;
  Expr sample_ = variable(kInstance, batch);
  Expr step_ = variable(kStep, steps);
  Value inputs_;
};

using CellRule = void (*)(const Cell&, const Activation*);

void plain_cell(const Cell& cell, const Activation* f) {
  const Expr sum = cell.from_input(cell.unit) + cell.from_state(cell.unit, cell.hidden());
  cell.run({}, {{cell.size, cell.hidden(1), f[0](cell.clipped(sum))}});
}

void gated_cell(const Cell& cell, const Activation* f) {
  const auto gate = [&](int row) { return f[0](cell.clipped(cell.state(cell.scratch(row)))); };
  const Expr before = cell.state(cell.hidden());
  const Expr row = cell.unit + 2 * cell.size;
  std::vector<Phase> phases = cell.sum_gates(2);
  Expr recurrent;
  if (cell.op.node.flag("linear_before_reset")) {
    recurrent = gate(1) * cell.from_state(row, cell.hidden());
  } else {
    phases.push_back({cell.size, cell.scratch(2), gate(1) * before});
    recurrent = cell.from_state(row, cell.scratch(2));
  }
  const Expr candidate = f[1](cell.clipped(cell.from_input(row) + recurrent));
  phases.push_back({cell.size, cell.hidden(1), (1 - gate(0)) * candidate + gate(0) * before});
  cell.run({}, phases);
}

/// The row of scratch that holds an LSTM's cell values. Its gates are input, output, forget, cell.
constexpr int kMemoryRow = 4;

void memory_cell(const Cell& cell, const Activation* f) {
  const Expr memory = cell.state(cell.scratch(kMemoryRow));
  const auto gate = [&](int row) {
    Expr sum = cell.state(cell.scratch(row));
    if (cell.op.has_input(7)) sum = sum + cell.parameter(7, cell.unit + row * cell.size) * memory;
    return f[0](cell.clipped(sum));
  };
  const Expr kept = cell.op.node.flag("input_forget") ? 1 - gate(0) : gate(2);
  const Expr candidate = f[1](cell.clipped(cell.state(cell.scratch(3))));
  Expr next = kept * memory + gate(0) * candidate;
  if (const float limit = cell.op.node.real("cell_clip", 0.0F); limit > 0)
    next = clamp(next, -limit, limit);  // TFLite's.
  cell.run({{cell.size, cell.scratch(kMemoryRow), cell.initial(6)}},
           concatenate(cell.sum_gates(4), {{cell.size, cell.scratch(kMemoryRow), next},
                                           {cell.size, cell.hidden(1), gate(1) * f[2](memory)}}));
}

void run_layer(Lowering& op, int64_t gates, const std::vector<std::string>& defaults,
               CellRule rule) {
  const std::string direction = op.node.text("direction", "forward");
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const auto activations =
      read_activations(op.node, directions == 2 ? concatenate(defaults, defaults) : defaults);
  const DataType type = op.float_input(0).type;
  std::array<std::vector<Operand>, 3> parts;
  for (int64_t d = 0; d < directions; ++d) {
    const Cell cell(op, gates, d, d == 1 || direction == "reverse");
    rule(cell, &activations[d * defaults.size()]);
    parts[0].emplace_back(
        op.map(type, {cell.steps, 1, cell.batch, cell.size}, [&](const Indices& at) {
          return select(at[0] < cell.length(at[2]),
                        cell.state({at[2], cell.hidden_row(cell.time(at[2], at[0]) + 1), at[3]}),
                        number(type, 0));
        }));
    const Extents last = {1, cell.batch, cell.size};
    parts[1].emplace_back(op.map(type, last, [&](const Indices& at) {
      return cell.state({at[1], cell.hidden_row(cell.length(at[1])), at[2]});
    }));
    parts[2].emplace_back(op.map(type, last, [&](const Indices& at) {
      return cell.state(with(cell.scratch(index(kMemoryRow), at[2]), 0, at[1]));
    }));
  }
  for (int output = 0; output < 3; ++output) {
    const Value joined = op.call("Concat", parts[output], {{"axis", output == 0 ? 1 : 0}});
    const Shape batch_first = output == 0 ? Shape{2, 0, 1, 3} : Shape{1, 0, 2};
    op.set_output(output, op.node.flag("layout")
                              ? op.call("Transpose", {joined}, {{"perm", batch_first}})
                              : joined);
  }
}

}  // namespace

void add_recurrent(Operators& table) {
  const auto attributes = [](const std::vector<AttributeRule>& more) {
    return concatenate<AttributeRule>(
        {"activations", "activation_alpha", "activation_beta", "clip", "hidden_size", "layout",
         "output_sequence", one_of("direction", {"forward", "reverse", "bidirectional"})},
        more);
  };
  const auto lstm = [](Lowering& op) {
    run_layer(op, 4, {"Sigmoid", "Tanh", "Tanh"}, memory_cell);
  };
  table.insert({
      {"RNN",
       {{3, 6},
        attributes({}),
        [](Lowering& op) { run_layer(op, 1, {"Tanh"}, plain_cell); },
        {0, 2}}},
      {"GRU",
       {{3, 6},
        attributes({"linear_before_reset"}),
        [](Lowering& op) { run_layer(op, 3, {"Sigmoid", "Tanh"}, gated_cell); },
        {0, 2}}},
      {"LSTM", {{3, 8}, attributes({"input_forget", "cell_clip"}), lstm, {0, 3}}},
      {"com.microsoft.DynamicQuantizeLSTM", {12, attributes({"input_forget"}), lstm, {0, 3}}},
  });
}

}  // namespace ocellus
