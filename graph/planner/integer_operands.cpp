// A quantised layer sums (a - za) * (w - zw) in i32. It gets one of these forms:
//
//   bytes:   sum(a * w) - za * sum(w) - zw * sum(a - za), where a is za in the padding
//   shorts:  the same differences, as i16
//   floats:  the same differences, as f32, if no sum can pass 2^24
#include <algorithm>

#include "graph/interpreter/evaluate.h"
#include "graph/interpreter/pack.h"
#include "graph/planner/passes.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// No difference of two bytes is larger.
constexpr int64_t kByteSpan = 255;
constexpr int64_t kLeastSummedDepth = 32;
constexpr int64_t kLargestExactFloat = int64_t{1} << 24;

/// Of one channel's weights.
struct WeightSums {
  int64_t positive = 0;
  int64_t negative = 0;
};

bool has_known_weights(const Program& program, const Contraction& contraction) {
  return is_fixed({contraction.groups, contraction.channels, contraction.depth}) &&
         program.is_constant(contraction.weight);
}

/// For each group and channel. `weight` is the contraction's, or another form of it.
std::vector<WeightSums> sum_weights(const Program& program, const Contraction& contraction,
                                    const Expr& weight) {
  const Shape shape = {contraction.groups.fixed(), contraction.channels.fixed(),
                       contraction.depth.fixed(), contraction.rows.taps, contraction.columns.taps};
  const Indices at = variables_for(shape);
  const NewTensor all = allocate(DataType::I16, shape);
  pack(substitute(cast(weight, DataType::I16), {{kGroup, at[0]},
                                                {kChannel, at[1]},
                                                {kDepth, at[2]},
                                                {kTapRow, at[3]},
                                                {kTapColumn, at[4]}}),
       constants_of(program), all);
  std::vector<WeightSums> sums(shape[0] * shape[1]);
  const int64_t terms = shape[2] * contraction.taps();
  const std::int16_t* next = all.as<std::int16_t>();
  for (WeightSums& own : sums) {
    for (const int64_t each : std::span(next, terms)) {
      own.positive += std::max<int64_t>(each, 0);
      own.negative += std::min<int64_t>(each, 0);
    }
    next += terms;
  }
  return sums;
}

/// Whether no partial sum's magnitude can pass `limit`.
bool sums_stay_within(const Program& program, const Contraction& contraction,
                      const QuantisedOperands& types, int64_t limit) {
  if (!contraction.depth.is_fixed()) return false;
  if (contraction.sums_fit(types.largest_product, limit)) return true;
  // The inputs' span includes 0, so the weights of one sign bound every partial sum.
  return has_known_weights(program, contraction) &&
         std::ranges::all_of(sum_weights(program, contraction, contraction.weight),
                             [&](WeightSums own) {
                               return kByteSpan * std::max(own.positive, -own.negative) <= limit;
                             });
}

/// A constant for each group and channel that a store adds to the sum before anything else.
struct Bias {
  Expr sum;  ///< With the bias.
  std::vector<int64_t> values;
};

std::optional<Bias> find_bias(const Program& program, const Primitive& primitive) {
  const Contraction& contraction = *primitive.contraction();
  const Expr sum = accumulator(DataType::I32);
  const std::vector<Expr> nodes = nodes_of({primitive.value});
  const auto takes_sum = [&](const Expr& node) {
    return std::ranges::count(node->operands, sum) > 0;
  };
  if (std::ranges::count_if(nodes, takes_sum) != 1 ||
      !is_fixed({contraction.groups, contraction.channels}))
    return std::nullopt;
  const Expr& user = *std::ranges::find_if(nodes, takes_sum);
  if (user->op != Op::Add) return std::nullopt;
  const Expr& bias = user.operand(1);
  if (bias->op != Op::Load || !program.is_constant(bias) || bias->sizes != nullptr ||
      (bias->free & ~(bit(kGroup) | bit(kChannel))) != 0)
    return std::nullopt;
  const Shape shape = {contraction.groups.fixed(), contraction.channels.fixed()};
  const Indices at = variables_for(shape);
  return Bias{user, to_integers(tabulate(DataType::I32, shape,
                                         substitute(bias, {{kGroup, at[0]}, {kChannel, at[1]}}),
                                         constants_of(program)))};
}

Expr for_each_channel(Program& program, const Contraction& contraction, DataType type,
                      const std::vector<int64_t>& values) {
  const Tensor all =
      make_integer_tensor(type, {contraction.groups.fixed(), contraction.channels.fixed()}, values);
  return load(program.add_constant(all), type,
              {variable(kGroup, contraction.groups), variable(kChannel, contraction.channels)});
}

/// The same conversion of `x`, without going through i32 where `x` is one itself.
Expr as_floats(const Expr& x) {
  if (x->op == Op::Sub) return as_floats(x.operand(0)) - as_floats(x.operand(1));
  const bool is_widened = x->op == Op::Cast && is_byte(x.operand(0)->type);
  return cast(is_widened ? x.operand(0) : x, DataType::F32);
}

void take_floats(Program& program, Primitive& primitive, Contraction& contraction) {
  const std::optional<Bias> bias = find_bias(program, primitive);
  const auto is_exact = [](int64_t x) { return std::abs(x) <= kLargestExactFloat; };
  // One addition of exact floats rounds as the conversion of their sum does.
  if (bias && std::ranges::all_of(bias->values, is_exact)) {
    primitive.value =
        replace(primitive.value, cast(bias->sum, DataType::F32),
                cast(accumulator(DataType::I32), DataType::F32) +
                    for_each_channel(program, contraction, DataType::F32, bias->values));
  }
  contraction.input = as_floats(contraction.input);
  contraction.weight = as_floats(contraction.weight);
  contraction.is_exact = true;
  const Expr whole = cast(accumulator(), DataType::I32);
  primitive.value = replace(replace(primitive.value, accumulator(DataType::I32), whole),
                            cast(whole, DataType::F32), accumulator());
}

void take_shorts(const Program& program, Contraction& contraction, const QuantisedOperands& types) {
  // Only a kernel that transforms windows asks, and finding out takes a pass over the weights.
  contraction.has_narrow_sums =
      contraction.taps() > 1 &&
      sums_stay_within(program, contraction, types, Contraction::kNarrowSum - 1);
  contraction.input = cast(contraction.input, DataType::I16);
  contraction.weight = cast(contraction.weight, DataType::I16);
}

/// A Map of the sum of the inputs under each window.
Primitive sum_windows(Program& program, const Primitive& primitive) {
  const Contraction& contraction = *primitive.contraction();
  const Extents shape = {contraction.batch, contraction.rows.output, contraction.columns.output,
                         contraction.groups};
  const Indices at = variables_for(shape);
  const Extents terms = {contraction.rows.taps, contraction.columns.taps, contraction.depth};
  const Indices term = variables_for(terms, kFirstBoundVariable);
  const Expr row = contraction.rows.source(at[kRow], term[0]);
  const Expr column = contraction.columns.source(at[kColumn], term[1]);
  const auto sum_along = [&](int axis, const Expr& body) {
    return terms[axis].is(1)
               ? body
               : reduce(Op::Add, kFirstBoundVariable + axis, body, index(terms[axis]));
  };
  const Expr pixel =
      sum_along(2, substitute(contraction.input,
                              {{kRow, to_index(row, {0, contraction.rows.input - 1})},
                               {kColumn, to_index(column, {0, contraction.columns.input - 1})},
                               {kDepth, term[2]}}));
  const Expr is_inside =
      within(row, contraction.rows.input) & within(column, contraction.columns.input);
  return {.output = program.add_tensor(DataType::I32, shape),
          .extents = shape,
          .store = at,
          .value = sum_along(0, sum_along(1, select(is_inside, pixel, like(pixel, 0)))),
          .nodes = primitive.nodes};
}

/// Gives the Map that must run first, if the weights have a zero point.
std::optional<Primitive> take_bytes(Program& program, Primitive& primitive,
                                    Contraction& contraction, const QuantisedOperands& types,
                                    bool is_signed) {
  const Expr input_zero = is_signed ? types.input_zero - 128 : types.input_zero;
  const Expr weight = cast(contraction.weight + types.weight_zero, DataType::I8);
  const Expr zero = number(DataType::I32, 0);
  Expr sum = accumulator(DataType::I32);
  Expr former_sum = sum;
  if (input_zero != zero) {
    // A zero point that only a run gives is applied in the store.
    const bool is_known = input_zero->op == Op::Literal;
    const std::optional<Bias> bias = is_known ? find_bias(program, primitive) : std::nullopt;
    if (bias) former_sum = bias->sum;
    std::vector<int64_t> totals;
    for (const auto& [positive, negative] : sum_weights(program, contraction, weight)) {
      const int64_t total = (positive + negative) * (is_known ? input_zero->integer : 1);
      totals.push_back(static_cast<std::int32_t>(total - (bias ? bias->values[totals.size()] : 0)));
    }
    sum = sum - (is_known ? like(sum, 1) : input_zero) *
                    for_each_channel(program, contraction, DataType::I32, totals);
    contraction.padding = input_zero;
  }
  std::optional<Primitive> windows;
  if (types.weight_zero != zero) {
    windows = sum_windows(program, primitive);
    sum = sum - types.weight_zero * load(windows->output, DataType::I32, windows->store);
  }
  contraction.input = cast(contraction.input + input_zero, is_signed ? DataType::I8 : DataType::U8);
  contraction.weight = weight;
  primitive.value = replace(primitive.value, former_sum, sum);
  return windows;
}

}  // namespace

void choose_integer_operands(Program& program, const DeviceTraits& device) {
  std::vector<Primitive> all;
  for (Primitive& primitive : program.primitives) {
    auto* contraction = std::get_if<Contraction>(&primitive.kind);
    if (const auto types =
            contraction != nullptr ? std::exchange(contraction->quantised, {}) : std::nullopt) {
      const bool takes_dots = has_known_weights(program, *contraction) && contraction->depth > 1;
      // The sums of shallow windows would take longer than bytes save.
      const bool suits_bytes = takes_dots && (types->weight_zero == number(DataType::I32, 0) ||
                                              contraction->depth >= kLeastSummedDepth);
      if (suits_bytes && device.dot_terms == 4 && types->input_zero->free == 0 &&
          program.is_constant(types->weight_zero)) {
        const bool is_signed =
            device.has_signed_dots || (device.copies_bytes && types->input_type == DataType::I8);
        if (auto windows = take_bytes(program, primitive, *contraction, *types, is_signed))
          all.push_back(*std::move(windows));
      } else if (takes_dots && device.dot_terms >= 2 && !device.dots_only_bytes) {
        take_shorts(program, *contraction, *types);
      } else if (sums_stay_within(program, *contraction, *types, kLargestExactFloat)) {
        take_floats(program, primitive, *contraction);
      }
    }
    all.push_back(std::move(primitive));
  }
  program.primitives = std::move(all);
  remove_dead_code(program);
}

}  // namespace ocellus
