//   s = f(q * k);  p = softmax(s);  y = p * v    ->    y = attention(q, k, v, f)
#include <algorithm>

#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/reindex.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// A head's query and result must fit in registers.
constexpr int64_t kMostFeatures = 128;
/// Some devices take wider heads, if the values fill their vectors.
constexpr int64_t kLeastWideChannels = 16;
/// An Attention loads its keys in vectors, which a narrower head would leave mostly empty.
constexpr int64_t kLeastFeatures = 4;
/// Fewer do not repay a further pass over the values.
constexpr int64_t kLeastClearedQueries = 16;

int64_t widest_head(const DeviceTraits& device) {
  // A CPU keeps them in its cache, and Hopper's teams each take a slice of the channels.
  constexpr int64_t kMostCachedFeatures = 512;
  constexpr int64_t kMostSlicedFeatures = 256;
  if (device.takes_serial_forms) return kMostCachedFeatures;
  return device.has_warpgroups && device.stores_halves ? kMostSlicedFeatures : kMostFeatures;
}

/// A decoder's few queries give each head one work-group, which takes all its keys in turn. Only
/// the kernels on tensor cores share those out.
bool leaves_units_idle(const Contraction& second, const DeviceTraits& device) {
  constexpr int64_t kQueriesInGroup = 16;
  constexpr int64_t kLeastSharedKeys = 512;
  return device.launches_are_expensive && !device.takes_half_vectors() &&
         typical(second.depth) >= kLeastSharedKeys &&
         4 * second.groups.present() * ceil_div(second.columns.output.present(), kQueriesInGroup) <=
             device.compute_units;
}

/// Recognises what Softmax and Attention lower to, along a Map's last axis.
class SoftmaxMatcher {
 public:
  SoftmaxMatcher(const Primitive& map, Expr element)
      : element_(std::move(element)),
        axis_(static_cast<int>(map.extents.size()) - 1),
        length_(map.extents.back()) {}

  /// Nothing if it is none. Otherwise, whether it gives zeros for a row of minus infinities.
  std::optional<bool> match(const Expr& value) const {
    if (value->op != Op::Div) return std::nullopt;
    const bool is_guarded = value.operand(1)->op == Op::Select;
    const Expr sum = is_guarded ? value.operand(1).operand(2) : value.operand(1);
    if (sum->type != DataType::F32 ||
        (is_guarded && value.operand(1) != select(equal(sum, 0), like(sum, 1), sum)) ||
        !folds_row(sum, Op::Add) || !is_power(value.operand(0), element_, is_guarded) ||
        !is_power(sum.operand(0), element_in(sum), is_guarded)) {
      return std::nullopt;
    }
    return is_guarded;
  }

 private:
  bool folds_row(const Expr& x, Op fold) const {
    return x->op == Op::Reduce && x->fold == fold && x.operand(1) == index(length_);
  }
  Expr element_in(const Expr& reduction) const {
    return substitute(element_, {{axis_, variable(reduction->id, length_)}});
  }

  bool is_power(const Expr& x, const Expr& element, bool is_guarded) const {
    const std::vector<Expr> reductions = find_all(x, Op::Reduce);
    if (reductions.size() != 1 || !folds_row(reductions[0], Op::Max) ||
        reductions[0].operand(0) != element_in(reductions[0]))
      return false;
    const Expr power = apply(Op::Exp, element - reductions[0]);
    return x == (is_guarded ? select(equal(element, lowest(DataType::F32)), like(power, 0), power)
                            : power);
  }

  Expr element_;
  int axis_;
  Extent length_;
};

/// ReduceMax gives a row's first element if that is NaN. A softmax of that row is NaN either way.
Expr with_plain_maxima(const Expr& value) {
  return rewrite(value, [](const Expr& node) {
    if (node->op != Op::Select) return node;
    const Expr& first = node.operand(1);
    const Expr& largest = node.operand(2);
    const bool keeps_nan = largest->op == Op::Reduce && largest->fold == Op::Max &&
                           node.operand(0) == is_nan(first) &&
                           first == substitute(largest.operand(0), {{largest->id, index(0)}});
    return keeps_nan ? largest : node;
  });
}

/// The `x` of Where(IsNaN(x), 0, x), which PyTorch exports behind a softmax of masked scores.
Expr cleared_of_nan(const Expr& value) {
  if (value->op != Op::Select) return {};
  const Expr& x = value.operand(2);
  return value == select(is_nan(x), like(x, 0), x) ? x : Expr();
}

/// A softmax's row is NaN throughout or nowhere, so clearing it gives the sum of 0 times each
/// value: 0, or NaN if a value is not finite. Has `fused` give that sum in place of a NaN, and
/// gives the Map that computes it.
Primitive clear_rows_of_nan(Program& program, Primitive& fused) {
  const Attention& attention = *fused.attention();
  const Extents extents = {attention.heads, attention.channels};
  const Indices at = variables_for(extents);
  const Expr value =
      substitute(attention.value, {{kHead, at[0]},
                                   {kValueChannel, at[1]},
                                   {kKey, variable(kFirstBoundVariable, attention.keys)}});
  Primitive sums{
      .output = program.add_tensor(DataType::F32, extents),
      .extents = extents,
      .store = at,
      .value = reduce(Op::Add, kFirstBoundVariable, value * like(value, 0), index(attention.keys)),
      .nodes = fused.nodes};
  const Indices own = variables_for(fused.extents);
  const Expr sum = load(sums.output, DataType::F32, {own[kHead], own[kValueChannel]});
  fused.value =
      replace(fused.value, accumulator(), select(is_nan(accumulator()), sum, accumulator()));
  return sums;
}

bool is_plain_product(const Primitive& primitive) {
  const Contraction* contraction = primitive.contraction();
  return contraction != nullptr && !is_quantised(primitive) && contraction->batch.is(1) &&
         contraction->rows.input.is(1) && contraction->rows.output.is(1) &&
         contraction->taps() == 1 && contraction->columns.stride == 1 &&
         surely_equal(contraction->columns.input, contraction->columns.output) &&
         !contraction->columns.reads_padding();
}

/// The same plain product with its operands exchanged: v * p' for p * v'.
Primitive transposed(Primitive product) {
  auto& contraction = std::get<Contraction>(product.kind);
  const Extent columns = contraction.channels;
  const Extent channels = contraction.columns.output;
  const Bindings exchanged = {{kColumn, variable(kChannel, channels)},
                              {kChannel, variable(kColumn, columns)}};
  product.transform_expressions([&](const Expr& root) { return substitute(root, exchanged); });
  product.store = substitute(product.store, exchanged);
  std::swap(contraction.input, contraction.weight);
  contraction.channels = channels;
  contraction.columns = {.input = columns, .output = columns};
  product.extents = contraction.extents();
  return product;
}

struct FusedAttention {
  Primitive primitive;
  bool clears_nan = false;
};

class AttentionFuser {
 public:
  AttentionFuser(const Program& program, const DeviceTraits& device)
      : program_(program), device_(device), uses_(program) {}

  std::optional<FusedAttention> fuse(const Primitive& second) const {
    const Contraction& outer = *second.contraction();
    const Primitive* softmax = sole_writer(outer.input);
    if (softmax == nullptr || !softmax->is_map() || softmax->extents.empty() ||
        softmax->store != variables_for(softmax->extents))
      return std::nullopt;
    const Expr cleared = cleared_of_nan(softmax->value);
    const Expr weights = with_plain_maxima(cleared ? cleared : softmax->value);
    const std::vector<Expr> loads = find_all(weights, Op::Load);
    const auto element = std::ranges::find_if(
        loads, [](const Expr& x) { return x->free < bit(kFirstBoundVariable); });
    if (element == loads.end() || (*element)->type != DataType::F32) return std::nullopt;
    const std::optional<bool> is_guarded = SoftmaxMatcher(*softmax, *element).match(weights);
    const Primitive* first = sole_writer(*element);
    if (!is_guarded || first == nullptr || !is_plain_product(*first)) return std::nullopt;

    const int64_t score_bytes = program_.tensors[first->output].bytes().present();
    const Contraction& inner = *first->contraction();
    const bool is_faster = device_.fuses_attention && !leaves_units_idle(outer, device_) &&
                           inner.depth.present() >= kLeastFeatures &&
                           (!cleared || typical(outer.columns.output) >= kLeastClearedQueries);
    if (!is_faster && score_bytes <= std::min(device_.costs.cache_bytes, device_.max_buffer_bytes))
      return std::nullopt;

    // The two products must agree on what a group, a query and a key are.
    const Expr key = variable(kDepth, outer.depth);
    const Indices point = {index(0), index(0), variable(kColumn, outer.columns.input),
                           variable(kGroup, outer.groups), key};
    const auto axes = invert(first->store, first->extents, program_.tensors[first->output].shape);
    if (!axes || outer.input->operands.back() != key ||
        !surely_equal(softmax->extents.back(), outer.depth) ||
        substitute(*axes, bind_axes(substitute((*element)->operands,
                                               bind_axes(outer.input->operands)))) != point ||
        !inner.depth.is_fixed() || !outer.channels.is_fixed() ||
        max(inner.depth, outer.channels) >
            (outer.channels >= kLeastWideChannels ? widest_head(device_) : kMostFeatures)) {
      return std::nullopt;
    }

    Attention attention{outer.columns.output, outer.groups, outer.channels.fixed(), outer.depth,
                        inner.depth.fixed()};
    const Indices at = variables_for({attention.queries, attention.heads, attention.channels,
                                      attention.keys, attention.features});
    const Bindings of_first = {
        {kColumn, at[kQuery]}, {kGroup, at[kHead]}, {kChannel, at[kKey]}, {kDepth, at[kFeature]}};
    const Bindings of_second = {{kColumn, at[kQuery]},
                                {kGroup, at[kHead]},
                                {kChannel, at[kValueChannel]},
                                {kDepth, at[kKey]}};
    Primitive fused = second;
    Expr product = accumulator();
    attention.query = substitute(unscaled(inner.input, product, fused), of_first);
    attention.key = substitute(unscaled(inner.weight, product, fused), of_first);
    attention.score = substitute(replace(first->value, accumulator(), product), of_first);
    attention.value = substitute(outer.weight, of_second);
    attention.allows_no_keys = *is_guarded;
    fused.kind = attention;
    fused.extents = attention.extents();
    fused.store = substitute(second.store, of_second);
    fused.value = substitute(second.value, of_second);
    fused.absorb_nodes(*first);
    fused.absorb_nodes(*softmax);
    if (!fits_in_kernel(fused)) return std::nullopt;
    return FusedAttention{fused, static_cast<bool>(cleared)};
  }

 private:
  /// Of the tensor that `loaded` reads, if nothing else reads it.
  const Primitive* sole_writer(const Expr& loaded) const {
    if (loaded->op != Op::Load || program_.tensors[loaded->id].role != Role::Intermediate ||
        uses_.writers[loaded->id].size() != 1 || uses_.readers[loaded->id].size() != 1) {
      return nullptr;
    }
    return &program_.primitives[uses_.writers[loaded->id][0]];
  }

  /// If a Map only scales `operand`, what that Map reads: the scale moves to `product`.
  Expr unscaled(const Expr& operand, Expr& product, Primitive& fused) const {
    const Primitive* map = sole_writer(operand);
    if (map == nullptr || !map->is_map() || map->store != variables_for(map->extents) ||
        (map->value->op != Op::Mul && map->value->op != Op::Div) ||
        !is_view(map->value.operand(0)) || map->value.operand(1)->op != Op::Literal) {
      return operand;
    }
    product = apply(map->value->op, product, map->value.operand(1));
    fused.absorb_nodes(*map);
    return substitute(map->value.operand(0), bind_axes(operand->operands));
  }

  const Program& program_;
  const DeviceTraits& device_;
  Uses uses_;
};

}  // namespace

void fuse_attention(Program& program, const DeviceTraits& device) {
  const AttentionFuser fuser(program, device);
  std::vector<std::ptrdiff_t> clearing;
  for (Primitive& primitive : program.primitives) {
    if (!is_plain_product(primitive)) continue;
    std::optional<FusedAttention> fused = fuser.fuse(primitive);
    if (!fused) fused = fuser.fuse(transposed(primitive));
    if (!fused) continue;
    primitive = std::move(fused->primitive);
    if (fused->clears_nan) clearing.push_back(&primitive - program.primitives.data());
  }
  for (auto position = clearing.rbegin(); position != clearing.rend(); ++position) {
    const auto attention = program.primitives.begin() + *position;
    program.primitives.insert(attention, clear_rows_of_nan(program, *attention));
  }
  remove_dead_code(program);
}

}  // namespace ocellus
