// TFLite's LSTMs. Each gate has inputs of its own, in the order input, forget, cell, output.
#include "graph/import/tflite/translator.h"

namespace ocellus::tflite {
namespace {

enum Gate : std::uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate };

// The position of an input, or of the first gate's.
constexpr size_t kWeights = 1;
constexpr size_t kRecurrentWeights = 5;
constexpr size_t kPeepholes = 9;  ///< The cell gate has none.
constexpr size_t kBiases = 12;
constexpr size_t kProjection = 16;
constexpr size_t kProjectionBias = 17;
constexpr size_t kHidden = 18;
constexpr size_t kMemory = 19;
constexpr size_t kNormWeights = 20;

struct CellOptions {
  int activation = kTanh;
  float cell_clip = 0;
  float projection_clip = 0;
  bool is_diagonal =
      false;  ///< The recurrent weights are one row, which multiplies element by element.
};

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

/// One step of the full cell. It takes and gives its state as stored, so an integer one is rounded
/// at each step.
class FullCell {
 public:
  FullCell(Translation& op, const CellOptions& options)
      : op_(op), options_(options), is_integer_(!is_float(op.input_info(0).type)) {
    if (options.activation == kNone) {
      fail(ErrorCode::Unsupported,
           "an LSTM without an activation is not supported: LiteRT's kernel then leaves the "
           "memory out of the result");
    }
    if (!is_integer_) return;
    if (op.intermediates().size() != 5 || op.has_input(kNormWeights + kForgetGate) ||
        op.has_input(kProjection) || options.activation != kTanh) {
      fail(ErrorCode::Unsupported,
           "an integer LSTM must have 16-bit gates and TANH, and neither a projection nor layer "
           "normalisation");
    }
  }

  /// The hidden values and the memory that follow.
  Names step(const std::string& x, const std::string& stored_hidden,
             const std::string& stored_memory) {
    const std::string hidden = op_.dequantise(stored_hidden, op_.input_tensor(kHidden));
    const std::string before = op_.dequantise(stored_memory, op_.input_tensor(kMemory));
    const auto sigmoid = [&](Gate gate, const std::string& memory) {
      return op_.add("Sigmoid", {sum_of(gate, x, hidden, memory)});
    };
    const std::string kept = sigmoid(kForgetGate, before);
    const std::string admitted = op_.has_input(kWeights)
                                     ? sigmoid(kInputGate, before)
                                     : op_.add("Sub", {op_.number(1, kept), kept});
    const std::string candidate = squash(sum_of(kCellGate, x, hidden, before));
    const std::string sum =
        op_.add("Add", {in_memory_steps(op_.add("Mul", {kept, before})),
                        in_memory_steps(op_.add("Mul", {admitted, candidate}))});
    const std::string stored =
        op_.quantise(limited(sum, options_.cell_clip), op_.input_tensor(kMemory));
    const std::string memory = op_.dequantise(stored, op_.input_tensor(kMemory));
    return {project(op_.add("Mul", {sigmoid(kOutputGate, memory), squash(memory)})), stored};
  }

 private:
  std::string squash(const std::string& x) {
    return options_.activation == kTanh ? op_.add("Tanh", {x})
                                        : op_.activate(x, options_.activation);
  }
  std::string limited(const std::string& x, float limit) {
    return limit > 0 ? op_.clip(x, -limit, limit) : x;
  }
  std::string in_memory_steps(const std::string& x) {
    const int64_t memory = op_.input_tensor(kMemory);
    return op_.dequantise(op_.quantise(x, memory), memory);
  }
  /// An integer cell keeps a gate's sum in 16 bits, of which 12 are behind the point.
  std::string plus(const std::string& sum, const std::string& term) {
    if (!is_integer_) return sum.empty() ? term : op_.add("Add", {sum, term});
    const std::string step = op_.number(0x1p-12, term);
    const std::string whole =
        op_.add("Mul", {op_.add("Round", {op_.add("Div", {term, step})}), step});
    return op_.clip(sum.empty() ? whole : op_.add("Add", {sum, whole}), -8, 8 - 0x1p-12);
  }

  std::string sum_of(Gate gate, const std::string& x, const std::string& hidden,
                     const std::string& memory) {
    const std::string bias = op_.bias(kBiases + gate, 0, kWeights + gate);
    const bool normalises = op_.has_input(kNormWeights + gate);
    const std::string product = times_transposed(op_, x, op_.weights(kWeights + gate, 0));
    std::string sum =
        plus("", normalises || bias.empty() ? product : op_.add("Add", {product, bias}));
    const std::string recurrent = op_.weights(kRecurrentWeights + gate, 0);
    sum = plus(sum, options_.is_diagonal ? op_.add("Mul", {hidden, recurrent})
                                         : times_transposed(op_, hidden, recurrent));
    if (const size_t peephole = kPeepholes + std::min<size_t>(gate, 2);
        gate != kCellGate && op_.has_input(peephole))
      sum = plus(sum, op_.add("Mul", {memory, op_.weights(peephole, 0)}));
    if (!normalises) return sum;
    return op_.add("LayerNormalization", {sum, op_.input(kNormWeights + gate), bias},
                   {{"epsilon", 1e-8F}});
  }

  /// Gives the hidden values as stored.
  std::string project(const std::string& gated) {
    if (is_integer_) return op_.quantise(gated, op_.intermediates()[4]);
    if (!op_.has_input(kProjection)) return gated;
    std::string projected = times_transposed(op_, gated, op_.weights(kProjection, 0));
    if (op_.has_input(kProjectionBias))
      projected = op_.add("Add", {projected, op_.input(kProjectionBias)});
    return limited(projected, options_.projection_clip);
  }

  Translation& op_;
  CellOptions options_;
  bool is_integer_;
};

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
      FullCell(op, {options.activation(), options.cell_clip(), options.projection_clip()})
          .step(op.input(0), state[0], state[1]);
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
  FullCell cell(op, {options.activation(), options.cell_clip(), options.projection_clip(),
                     options.is_diagonal()});
  const auto body = op.nest(3, [&](const Names& inputs) {
    const Names next =
        cell.step(op.dequantise(inputs[2], op.input_tensor(0)), inputs[0], inputs[1]);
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
