// TFLite's LSTMs.
#include "graph/import/tflite/lstm.h"
#include "graph/import/tflite/translator.h"

namespace ocellus::tflite {
namespace {

std::string times_transposed(Translation& op, const std::string& x, const std::string& weights) {
  return op.add("MatMul", {x, op.transpose(weights, {1, 0})});
}

/// The cell whose state is an input and an output, rather than a variable.
void basic_lstm(Translation& op) {
  const auto& options = op.options<Lstm>();
  if (options.activation() != kTanh || options.cell_clip() != 0 || options.projection_clip() != 0)
    fail(ErrorCode::Unsupported, "the basic cell takes TANH, and no clipping");
  if (!is_float(op.input_info(0).type))
    fail(ErrorCode::Unsupported, "a quantised basic cell is not supported");
  const std::string joined = op.add("Concat", {op.input(0), op.input(1)}, {{"axis", -1}});
  const std::string sums = op.add("Add", {times_transposed(op, joined, op.input(2)), op.input(3)});
  const Names gates = op.add_many(4, "Split", {sums}, {{"axis", -1}});
  const auto gated = [&](int gate, const std::string& x) {
    return op.add("Mul", {op.add("Sigmoid", {gates[gate]}), x});
  };
  const std::string state =
      op.add("Add", {gated(0, op.add("Tanh", {gates[1]})), gated(2, op.input(4))});
  const std::string hidden = gated(3, op.add("Tanh", {state}));
  op.set_outputs({hidden, state, joined, sums});
  // LiteRT copies the results over the two inputs.
  for (const auto& [position, value] : {std::pair(1, hidden), std::pair(4, state)})
    op.translator().overwrite(op.tensors(), op.input_tensor(position), value);
}

/// The full cell, in float.
class FloatCell {
 public:
  FloatCell(Translation& op, const CellOptions& options) : op_(op), options_(options) {}

  Names step(const std::string& x, const std::string& hidden, const std::string& before) {
    const auto sigmoid = [&](Gate gate, const std::string& memory) {
      return op_.add("Sigmoid", {sum_of(gate, x, hidden, memory)});
    };
    const std::string kept = sigmoid(kForgetGate, before);
    const std::string admitted = op_.has_input(kWeights)
                                     ? sigmoid(kInputGate, before)
                                     : op_.add("Sub", {op_.number(1, kept), kept});
    const std::string candidate = squash(sum_of(kCellGate, x, hidden, before));
    const std::string sum =
        op_.add("Add", {op_.add("Mul", {kept, before}), op_.add("Mul", {admitted, candidate})});
    const std::string memory = limited(sum, options_.cell_clip);
    return {project(op_.add("Mul", {sigmoid(kOutputGate, memory), squash(memory)})), memory};
  }

 private:
  std::string squash(const std::string& x) {
    return options_.activation == kTanh ? op_.add("Tanh", {x})
                                        : op_.activate(x, options_.activation);
  }
  std::string limited(const std::string& x, float limit) {
    return limit > 0 ? op_.clip(x, -limit, limit) : x;
  }

  std::string sum_of(Gate gate, const std::string& x, const std::string& hidden,
                     const std::string& memory) {
    const std::string bias = op_.bias(kBiases + gate, 0, kWeights + gate);
    const bool normalises = op_.has_input(kNormWeights + gate);
    std::string sum = times_transposed(op_, x, op_.weights(kWeights + gate, 0));
    const auto add = [&](const std::string& term) { sum = op_.add("Add", {sum, term}); };
    if (!normalises && !bias.empty()) add(bias);
    const std::string recurrent = op_.weights(kRecurrentWeights + gate, 0);
    add(options_.is_diagonal ? op_.add("Mul", {hidden, recurrent})
                             : times_transposed(op_, hidden, recurrent));
    if (const auto peephole = peephole_of(op_, gate))
      add(op_.add("Mul", {memory, op_.weights(*peephole, 0)}));
    if (!normalises) return sum;
    return op_.add("LayerNormalization", {sum, op_.input(kNormWeights + gate), bias},
                   {{"epsilon", 1e-8F}});
  }

  std::string project(const std::string& gated) {
    if (!op_.has_input(kProjection)) return gated;
    std::string projected = times_transposed(op_, gated, op_.weights(kProjection, 0));
    if (op_.has_input(kProjectionBias))
      projected = op_.add("Add", {projected, op_.input(kProjectionBias)});
    return limited(projected, options_.projection_clip);
  }

  Translation& op_;
  CellOptions options_;
};

/// One step of the full cell. It gives the hidden values and the memory that follow.
Names full_step(Translation& op, const CellOptions& options, const std::string& x,
                const std::string& hidden, const std::string& memory) {
  if (options.activation == kNone) {
    fail(ErrorCode::Unsupported,
         "an LSTM without an activation is not supported: LiteRT's kernel then leaves the "
         "memory out of the result");
  }
  return is_float(op.input_info(0).type) ? FloatCell(op, options).step(x, hidden, memory)
                                         : integer_lstm_step(op, options, x, hidden, memory);
}

/// The hidden values and the memory before the first step, each [batch, size].
Names first_state(Translation& op) {
  const auto rows = [&](size_t state, int64_t size) {
    return op.reshape(op.stored_input(state), {-1, size});
  };
  const int64_t cells = op.input_shape(kWeights + kOutputGate, 2)[0];
  return {rows(kHidden, op.has_input(kProjection) ? op.input_shape(kProjection, 2)[0] : cells),
          rows(kMemory, cells)};
}

void keep_state(Translation& op, const std::string& hidden, const std::string& memory) {
  for (const auto& [position, value] : {std::pair(kHidden, hidden), std::pair(kMemory, memory)}) {
    const std::string shaped =
        op.add("Reshape", {value, op.add("Shape", {op.stored_input(position)})});
    op.translator().overwrite(op.tensors(), op.input_tensor(position), shaped);
  }
}

void lstm_step(Translation& op) {
  const auto& options = op.options<Lstm>();
  if (options.is_basic()) return basic_lstm(op);
  const Names state = first_state(op);
  const Names next =
      full_step(op, {options.activation(), options.cell_clip(), options.projection_clip()},
                op.stored_input(0), state[0], state[1]);
  op.set_stored_output(next[0]);
  keep_state(op, next[0], next[1]);
}

/// Whether ONNX's LSTM can stand for it, which runs a whole sequence in one kernel.
bool is_plain(const Translation& op, const SequenceLstm& options) {
  return op.has_input(kWeights) && !op.has_input(kPeepholes + 1) && !op.has_input(kProjection) &&
         !op.has_input(kNormWeights + kForgetGate) && !options.is_diagonal() &&
         is_float(op.input_info(0).type) &&
         (options.activation() == kTanh || options.activation() == kRelu);
}

void plain_sequence(Translation& op, const SequenceLstm& options, const Names& state) {
  const auto with_axis = [&](const std::string& x, int64_t axis) {
    return op.add("Unsqueeze", {x, op.integers({axis})});
  };
  // ONNX stacks the gates in another order.
  const auto stacked = [&](size_t first) {
    Names gates;
    for (const Gate gate : {kInputGate, kOutputGate, kForgetGate, kCellGate})
      gates.push_back(op.weights(first + gate, 0));
    return with_axis(op.add("Concat", gates, {{"axis", 0}}), 0);
  };
  const std::string bias =
      op.add("Pad", {stacked(kBiases), op.integers({0, 0, 0, 4 * op.input_shape(kBiases, 1)[0]})});
  const std::string squash = options.activation() == kTanh ? "Tanh" : "Relu";
  const int64_t layout = options.time_major() ? 0 : 1;
  Attributes attributes = {{"layout", layout}, {"activations", Names{"Sigmoid", squash, squash}}};
  if (options.cell_clip() > 0) attributes["cell_clip"] = options.cell_clip();
  const Names results =
      op.add_many(3, "LSTM",
                  {op.input(0), stacked(kWeights), stacked(kRecurrentWeights), bias, "",
                   with_axis(state[0], layout), with_axis(state[1], layout)},
                  attributes);
  op.set_output(op.add("Squeeze", {results[0], op.integers({1 + layout})}));
  keep_state(op, results[1], results[2]);
}

void sequence_lstm(Translation& op) {
  const auto& options = op.options<SequenceLstm>();
  const Names state = first_state(op);
  if (is_plain(op, options)) return plain_sequence(op, options, state);
  const CellOptions cell = {options.activation(), options.cell_clip(), options.projection_clip(),
                            options.is_diagonal()};
  const auto body = op.nest(3, [&](const Names& inputs) {
    const Names next = full_step(op, cell, inputs[2], inputs[0], inputs[1]);
    return Names{next[0], next[1], next[0]};
  });
  const Shape time = {options.time_major() ? 0 : 1};
  const Names results = op.add_many(3, "Scan", {state[0], state[1], op.stored_input(0)},
                                    {{"body", body},
                                     {"num_scan_inputs", 1},
                                     {"scan_input_axes", time},
                                     {"scan_output_axes", time}});
  op.set_stored_output(results[2]);
  keep_state(op, results[0], results[1]);
}

}  // namespace

void add_recurrent_rules(Rules& rules) {
  rules.insert({{"LSTM", lstm_step}, {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm}});
}

}  // namespace ocellus::tflite
