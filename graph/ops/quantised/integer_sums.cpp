#include "graph/ops/quantised/integer_sums.h"

#include <algorithm>
#include <array>

namespace ocellus {
namespace {

/// Files repeat one zero point for each channel.
Value without_repeats(Lowering& op, const Value& zeros) {
  const std::optional<Tensor> data = op.slot(zeros).data;
  if (!data || zeros.size() <= 1) return zeros;
  const std::vector<int64_t> all = to_integers(*data);
  if (std::ranges::count(all, all[0]) < std::ssize(all)) return zeros;
  return op.constant(make_integer_tensor(zeros.type, {}, {all[0]}));
}

/// The Contractions of the primitives from position `first` on. They are valid until one is added.
std::vector<Contraction*> contractions_from(Lowering& op, size_t first) {
  std::vector<Contraction*> contractions;
  for (Primitive& primitive : std::span(op.around().program().primitives).subspan(first)) {
    if (auto* own = std::get_if<Contraction>(&primitive.kind)) contractions.push_back(own);
  }
  return contractions;
}

/// A bound on the magnitude of any of them.
int64_t largest_magnitude(Lowering& op, const CentredValues& centred) {
  if (!centred.zeros) return UINT16_MAX;
  const std::optional<Tensor> zeros = op.around().cheap_constant(*centred.zeros);
  if (!zeros) return UINT8_MAX;
  int64_t largest = 1;
  for (const int64_t zero : to_integers(*zeros))
    largest = std::max({largest, INT8_MAX - zero, zero - INT8_MIN});
  return largest;
}

int64_t largest_product(Lowering& op, const CentredValues& input, const CentredValues& weights) {
  return largest_magnitude(op, input) * largest_magnitude(op, weights);
}

Value converted_to(Lowering& op, DataType type, const Value& x) {
  if (x.type == type) return x;
  return op.map(type, x.shape, [&](const Indices& at) { return cast(x(at), type); });
}

}  // namespace

Value spread_along(Lowering& op, const Value& values, const Value& x, int64_t axis) {
  Extents shape(x.rank(), 1);
  if (values.size() == 1) return op.reshape(values, shape);
  if (values.rank() > 1) {
    require(broadcast_shapes(values.shape, x.shape) == x.shape,
            "scales or zero points of shape {} do not fit {}", to_string(values.shape),
            to_string(x.shape));
    return op.reshape(values, concatenate(Extents(x.rank() - values.rank(), 1), values.shape));
  }
  require(values.size() == x.shape[x.axis(axis)], "{} scales or zero points do not fit {}",
          values.size(), to_string(x.shape));
  return op.reshape(values, with(shape, x.axis(axis), values.size()));
}

CentredValues centre(Lowering& op, const Value& x, const Operand& zero, int64_t axis) {
  require(is_integer(x.type), "an input is {}, but must be quantised", name_of(x.type));
  Value zeros =
      spread_along(op, zero ? *zero : op.constant(make_integer_tensor(x.type, {}, {0})), x, axis);
  if (zero && zero->size() > 1) zeros = spread_along(op, without_repeats(op, *zero), x, axis);
  CentredValues centred{.stored_type = x.type};
  if (is_byte(x.type)) {
    centred.zeros = op.map(DataType::I32, zeros.shape, [&](const Indices& at) {
      return cast(zeros(at), DataType::I32) - (x.type == DataType::U8 ? 128 : 0);
    });
  }
  // Last, since that is the primitive which stands for the tensor's nodes.
  centred.values = op.map(DataType::I32, x.shape, [&](const Indices& at) {
    return cast(x(at), DataType::I32) - cast(zeros.broadcast(at), DataType::I32);
  });
  return centred;
}

CentredValues centre(Lowering& op, const Quantisation& type) {
  const auto& [values, scale, zero_point, axis] = std::get<QuantisedTensor>(type.source);
  // The values are centred before they are moved. Constant bytes that were only moved would be
  // folded into a copy, whereas these are packed from where they lie.
  CentredValues centred = centre(op, values, zero_point, axis);
  centred.values = apply_movements(op, centred.values, type.movements);
  absorb_nodes_of(op, type);
  const Value& zeros = centred.zeros.value();
  centred.zeros = zeros.size() == 1 ? op.reshape(zeros, Extents(centred.values.rank(), 1))
                                    : apply_movements(op, zeros, type.movements);
  return centred;
}

int channel_axis(const std::string& product, int rank, const Attributes& attributes) {
  if (product == "Conv" || Node{.attributes = attributes}.flag("transB")) return 0;
  return product == "ConvTranspose" ? 1 : rank - 1;
}

Value sum_products(Lowering& op, const std::string& product, const CentredValues& input,
                   const CentredValues& weights, const Attributes& attributes) {
  const size_t first = op.around().program().primitives.size();
  Value sums = op.call(product, {input.values, weights.values}, attributes);
  if (!input.zeros || !weights.zeros || input.zeros->size() != 1) return sums;
  const Value& zeros = *weights.zeros;
  // A transposed convolution's Contractions have other channels than it has.
  const bool has_channel_zeros =
      zeros.size() != 1 && product != "ConvTranspose" && zeros.rank() > 1 &&
      zeros.size() == zeros.shape[channel_axis(product, zeros.rank(), attributes)];
  if (zeros.size() != 1 && !has_channel_zeros) return sums;
  const int64_t largest = largest_product(op, input, weights);
  for (Contraction* own : contractions_from(op, first)) {
    Expr channel = variable(kChannel, own->channels);
    if (product == "Conv") channel = variable(kGroup, own->groups) * own->channels + channel;
    own->quantised =
        QuantisedOperands{.input_type = input.stored_type,
                          .input_zero = input.zeros->scalar() + 128,
                          .weight_zero = has_channel_zeros ? zeros.flat(channel) : zeros.scalar(),
                          .largest_product = largest};
  }
  return sums;
}

Value sum_products_exactly(Lowering& op, const std::string& product, const CentredValues& input,
                           const CentredValues& weights, const Attributes& attributes) {
  const int64_t largest = largest_product(op, input, weights);
  const size_t first = op.around().program().primitives.size();
  Value wrapped = sum_products(op, product, input, weights, attributes);
  const auto fits = [&](const Contraction* own) {
    return own->sums_fit(largest, INT32_MAX - kLargestWholeBias);
  };
  if (std::ranges::all_of(contractions_from(op, first), fits)) return wrapped;

  // The wrapped sums have the low 32 bits. The same product in floats is near enough for the
  // others.
  const size_t second = op.around().program().primitives.size();
  const Value estimate = op.call(product,
                                 {converted_to(op, DataType::F32, input.values),
                                  converted_to(op, DataType::F32, weights.values)},
                                 attributes);
  for (Contraction* own : contractions_from(op, second)) own->is_exact = true;
  return op.map(DataType::I64, wrapped.shape, [&](const Indices& at) {
    const Expr wraps = apply(Op::Rint, (estimate(at) - cast(wrapped(at), DataType::F32)) * 0x1p-32);
    return cast(wrapped(at), DataType::I64) + cast(wraps, DataType::I64) * 0x1p32;
  });
}

Value add_whole_bias(Lowering& op, const Value& sums, const Value& bias) {
  require(bias.type == DataType::I32, "the bias is {}, but must be i32", name_of(bias.type));
  const std::optional<Tensor> known = op.around().cheap_constant(bias);
  const bool is_small = known && std::ranges::all_of(to_integers(*known), [](int64_t each) {
                          return std::abs(each) <= kLargestWholeBias;
                        });
  const DataType type = is_small ? sums.type : DataType::I64;
  return op.call("Add", {converted_to(op, type, sums), converted_to(op, type, bias)});
}

bool has_integer_layers(const Graph& graph) {
  bool has = false;
  for_each_node(graph, [&](const Node& node) {
    for (const char* word : {"DequantizeLinear", "Integer", "QLinear", "QGemm", "QuantizeMatMul",
                             "QuantizeLSTM", "QAttention"})
      has = has || node.op.find(word) != std::string::npos;
  });
  return has;
}

}  // namespace ocellus
