// A depthwise convolution in three dimensions has its first axis's taps for its depth, so kernels
// would take it for a dense layer with one channel in each group, and compute it in scalars.
//
//   y = f(the sum over d of dw(x[d], w[d]))
//       ->    t = dw(x[0], w[0]);  u = t + dw(x[1], w[1]);  y = f(u + dw(x[2], w[2]))
#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// Each is a kernel to compile.
constexpr int64_t kMostSlices = 7;
/// Fewer would leave most of a vector empty.
constexpr int64_t kLeastSlicedGroups = 8;

bool is_deep_depthwise(const Program& program, const Primitive& layer) {
  const Contraction* contraction = layer.contraction();
  if (contraction == nullptr || !contraction->channels.is(1) ||
      !is_fixed({contraction->groups, contraction->depth}) || contraction->depth.is(1) ||
      contraction->depth > kMostSlices || contraction->groups < kLeastSlicedGroups ||
      is_quantised(layer) || contraction->type() != DataType::F32 ||
      !program.is_constant(contraction->weight))
    return false;
  // A grouped convolution has its groups and its depth along one axis.
  return std::ranges::none_of(find_all(contraction->input, Op::Load), [](const Expr& loaded) {
    return std::ranges::any_of(loaded->operands, [](const Expr& position) {
      return position->depends_on(kGroup) && position->depends_on(kDepth);
    });
  });
}

}  // namespace

void split_deep_depthwise(Program& program) {
  std::vector<Primitive> all;
  for (const Primitive& layer : std::vector(program.primitives)) {
    if (!is_deep_depthwise(program, layer)) {
      all.push_back(layer);
      continue;
    }
    const int64_t slices = layer.contraction()->depth.fixed();
    std::vector<Primitive> parts;
    Expr sum = accumulator();
    for (int64_t depth = 0; depth < slices; ++depth) {
      Primitive& part = parts.emplace_back(layer);
      auto& contraction = std::get<Contraction>(part.kind);
      contraction.input = substitute(contraction.input, {{kDepth, index(depth)}});
      contraction.weight = substitute(contraction.weight, {{kDepth, index(depth)}});
      contraction.depth = 1;
      if (depth + 1 == slices) {
        part.value = replace(layer.value, accumulator(), sum);
        break;
      }
      part.output = program.add_tensor(DataType::F32, layer.extents);
      part.store = variables_for(layer.extents);
      part.value = sum;
      sum = accumulator() + load(part.output, DataType::F32, part.store);
    }
    if (!fits_in_kernel(parts.back())) parts = {layer};
    std::ranges::move(parts, std::back_inserter(all));
  }
  program.primitives = std::move(all);
}

}  // namespace ocellus
