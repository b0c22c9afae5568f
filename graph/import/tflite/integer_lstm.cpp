// The integer LSTM cell, with each of LiteRT's roundings. A value that is one step off would be fed
// back, and grow from run to run.
#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <array>

#include "graph/import/tflite/lstm.h"
#include "graph/import/tflite/whole.h"

namespace ocellus::tflite {
namespace {

using Limits16 = std::numeric_limits<int16_t>;
template <int WholeBits>
using Fixed = gemmlowp::FixedPoint<int16_t, WholeBits>;

/// Bits behind the point, in a gate's sum and in what an activation gives.
constexpr int kSumBits = 12;
constexpr int kUnitBits = 15;

using Squash = int16_t (*)(int16_t);

// These fill tables of 65,536 entries at each import, and the file is compiled with little
// inlining.
[[gnu::flatten]] int16_t fixed_sigmoid(int16_t x) {
  return gemmlowp::logistic(Fixed<kUnitBits - kSumBits>::FromRaw(x)).raw();
}

template <int WholeBits>
[[gnu::flatten]] int16_t fixed_tanh(int16_t x) {
  return gemmlowp::tanh(Fixed<WholeBits>::FromRaw(x)).raw();
}

/// By the bits in front of the argument's point.
constexpr std::array<Squash, 7> kFixedTanh = {fixed_tanh<0>, fixed_tanh<1>, fixed_tanh<2>,
                                              fixed_tanh<3>, fixed_tanh<4>, fixed_tanh<5>,
                                              fixed_tanh<6>};

Whole saturated(const Whole& x) { return x.clamped(Limits16::min(), Limits16::max()); }

class IntegerCell {
 public:
  IntegerCell(Translation& op, std::string x, std::string hidden, const std::string& memory)
      : op_(op), x_(std::move(x)), hidden_(std::move(hidden)), memory_(widen(op, memory)) {}

  Names step(float clip) {
    const float step = only_scale(op_.input_info(kMemory));
    const auto whole_bits = static_cast<int>(std::lround(std::log2(step))) + kUnitBits;
    require(whole_bits >= 0 && whole_bits < std::ssize(kFixedTanh) &&
                std::abs(std::log2(step) + static_cast<float>(kUnitBits - whole_bits)) < 1e-3,
            "the scale of its memory must be a power of 2 from 2^-15 to 2^-9, not {}", step);
    memory_step_ = std::ldexp(1.0F, whole_bits - kUnitBits);

    const Whole kept = gate(kForgetGate, memory_);
    const Whole admitted =
        op_.has_input(kWeights) ? gate(kInputGate, memory_) : kept * -1 + Limits16::max();
    Whole memory =
        saturated((kept * memory_).shifted_down(kUnitBits) +
                  (admitted * gate(kCellGate, memory_)).shifted_down(kUnitBits + whole_bits));
    if (const auto most = static_cast<int64_t>(std::fmin(clip / step, Limits16::max())); most > 0)
      memory = memory.clamped(-most, most);

    const TensorInfo result = op_.tensors().info(op_.intermediates()[4]);
    const float factor = std::ldexp(1 / only_scale(result), -2 * kUnitBits);
    const Whole gated = gate(kOutputGate, memory) * look_up(kFixedTanh[whole_bits], memory);
    const Whole hidden = gated.rescaled(factor) + result.zero_point[0];
    return {op_.cast(hidden.clamped(INT8_MIN, INT8_MAX).name, DataType::I8),
            op_.cast(memory.name, DataType::I16)};
  }

 private:
  /// From products of something in steps of `step` and the weights, to a gate's sum.
  Whole in_sum_steps(const Whole& products, float step, size_t weights) const {
    return products.rescaled(std::ldexp(only_scale(op_.input_info(weights)) * step, kSumBits));
  }

  Whole product(const std::string& x, size_t operand, size_t weights, const std::string& bias) {
    const TensorInfo steps = op_.input_info(operand);
    const float step = only_scale(steps);
    const std::string zero = op_.constant(make_integer_tensor(steps.type, {}, steps.zero_point));
    const std::string columns = op_.transpose(op_.stored_input(weights), {1, 0});
    const Whole sum = widen(op_, op_.add("MatMulInteger", {x, columns, zero}));
    return in_sum_steps(bias.empty() ? sum : sum + widen(op_, bias), step, weights);
  }

  Whole gate(Gate which, const Whole& memory) {
    Whole sum = saturated(product(x_, 0, kWeights + which, op_.stored_input(kBiases + which)));
    sum = saturated(sum + product(hidden_, kHidden, kRecurrentWeights + which, ""));
    if (const auto peephole = peephole_of(op_, which)) {
      const Whole products = memory * widen(op_, op_.stored_input(*peephole));
      sum = saturated(sum + in_sum_steps(products, memory_step_, *peephole));
    }
    return look_up(which == kCellGate ? kFixedTanh[kUnitBits - kSumBits] : fixed_sigmoid, sum);
  }

  /// Through a table of the function's results for every 16-bit argument.
  Whole look_up(Squash function, const Whole& x) {
    std::string& table = tables_[function];
    if (table.empty()) {
      Shape results;
      for (int argument = Limits16::min(); argument <= Limits16::max(); ++argument)
        results.push_back(function(static_cast<int16_t>(argument)));
      table = op_.constant(make_integer_tensor(DataType::I16, {std::ssize(results)}, results));
    }
    return widen(op_, op_.add("Gather", {table, (x - Limits16::min()).name}));
  }

  Translation& op_;
  std::string x_;
  std::string hidden_;
  Whole memory_;
  float memory_step_ = 0;
  std::map<Squash, std::string> tables_;
};

}  // namespace

Names integer_lstm_step(Translation& op, const CellOptions& options, const std::string& x,
                        const std::string& hidden, const std::string& memory) {
  if (op.input_info(0).type != DataType::I8 || op.intermediates().size() != 5 ||
      op.has_input(kNormWeights + kForgetGate) || op.has_input(kProjection) ||
      options.activation != kTanh || options.is_diagonal) {
    fail(ErrorCode::Unsupported,
         "an integer LSTM must have an i8 input, 16-bit gates and TANH, and neither a projection, "
         "layer normalisation nor diagonal weights");
  }
  return IntegerCell(op, x, hidden, memory).step(options.cell_clip);
}

}  // namespace ocellus::tflite
