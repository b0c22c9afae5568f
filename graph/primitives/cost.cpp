#include "graph/primitives/cost.h"

#include <algorithm>
#include <array>
#include <utility>

#include "graph/primitives/products.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

constexpr size_t kMaxKernelNodes = 400;
constexpr size_t kMaxKernelTensors = 24;
/// Fewer weights stay cached as floats too.
constexpr int64_t kLeastPackedBytes = 4096;
constexpr Variables kAxes = bit(kFirstBoundVariable) - 1;

// Estimates for any device, where an addition costs 1.
constexpr double kElementLoadCost = 2;
constexpr double kDivisionCost = 4;
constexpr double kTranscendentalCost = 12;

double cost_of(const ExprNode& node) {
  if (node.op == Op::Literal || node.op == Op::Variable || node.op == Op::Sum || node.is_size())
    return 0;
  // A run-time stride costs no more than a fixed one.
  if (node.op == Op::Mul && is_product(node.operands[1])) return 0;
  if (node.op == Op::Load) return kElementLoadCost;
  if (node.op == Op::Div || node.op == Op::Sqrt) return kDivisionCost;
  const bool transcendental = node.op >= Op::Exp && node.op <= Op::Atanh;
  return transcendental || node.op == Op::Pow || node.op == Op::Rem ? kTranscendentalCost : 1;
}

}  // namespace

bool is_view(const Expr& value) {
  const auto is_uniform = [](const Expr& x) { return x->free == 0 && is_view(x); };
  const bool is_scaled =
      value->op == Op::Mul && value.operand(1)->op == Op::Literal && loads_bytes(value);
  const Expr& steps = is_scaled ? value.operand(0) : value;
  const bool is_centred =
      steps->op == Op::Sub && steps.operand(0)->op == Op::Cast && is_uniform(steps.operand(1));
  const Expr& converted = is_centred ? steps.operand(0) : steps;
  const Expr& inner = converted->op == Op::Cast ? converted.operand(0) : converted;
  if (inner->op == Op::Literal) return true;
  return (inner->op == Op::Load || inner->is_index) && find_all(inner, Op::ToIndex).empty();
}

bool loads_bytes(const Expr& value) {
  return std::ranges::any_of(find_all(value, Op::Load),
                             [](const Expr& node) { return is_byte(node->type); });
}

std::optional<Expr> find_quantised_weights(const Program& program, const Expr& value) {
  if (!value || value->type != DataType::F32 || value->bound != 0 || !loads_bytes(value) ||
      !program.is_constant(value) || !find_all(value, Op::ToIndex).empty())
    return std::nullopt;
  const auto elements = [&](const Expr& node) { return program.tensors[node->id].data->size(); };
  const Expr largest = std::ranges::max(find_all(value, Op::Load), {}, elements);
  if (!is_byte(largest->type) || std::cmp_less(elements(largest), kLeastPackedBytes))
    return std::nullopt;
  return largest;
}

Variables reduction_axes(const Expr& value) {
  Variables axes = 0;
  for (const Expr& node : find_all(value, Op::Reduce)) axes |= node->free;
  return axes & kAxes;
}

Extent count_points(const Extents& extents, Variables axes) {
  Extent count = 1;
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    if ((axes & bit(axis)) != 0) count *= extents[axis];
  }
  return count;
}

double estimate_work(const Primitive& primitive) {
  const std::vector<Expr> nodes = nodes_of({primitive.value});
  std::array<double, kVariableCount> steps{};
  for (const Expr& node : nodes) {
    if (node->op == Op::Variable)
      steps[node->id] = static_cast<double>(extent_of_variable(node).present());
  }
  const Variables shared = primitive.value->bound != 0 ? reduction_axes(primitive.value) : kAxes;
  double work = 0;
  for (const Expr& node : nodes) {
    const bool once_a_row = (node->free & kAxes & ~shared) == 0;
    auto times =
        static_cast<double>(count_points(primitive.extents, once_a_row ? shared : kAxes).present());
    for (int id = kFirstBoundVariable; id < kVariableCount; ++id) {
      if (node->depends_on(id)) times *= steps[id];
    }
    work += cost_of(*node) * times;
  }
  return work;
}

bool is_quantised(const Primitive& primitive) {
  if (primitive.contraction() == nullptr) return false;
  const Contraction& contraction = *primitive.contraction();
  return contraction.is_exact || contraction.type() != DataType::F32 ||
         !find_all(primitive.value, Op::Rint).empty();
}

double estimate_operations(const Primitive& primitive) {
  if (primitive.is_map()) return estimate_work(primitive);
  if (const Attention* attention = primitive.attention()) {
    return 2 * static_cast<double>(attention->queries.present() * attention->heads.present()) *
           static_cast<double>(attention->keys.present() *
                               (attention->features + attention->channels));
  }
  const Contraction* contraction = primitive.contraction();
  if (contraction == nullptr) return 0;
  return 2 * static_cast<double>(element_count(primitive.extents).present()) *
         static_cast<double>(contraction->depth.present() * contraction->taps());
}

double estimate_traffic(const Program& program, const Primitive& primitive) {
  const auto points = static_cast<double>(element_count(primitive.extents).present());
  double bytes = points * static_cast<double>(size_of(program.tensors[primitive.output].type));
  for (const TensorId id : primitive.reads()) {
    const TensorSlot& source = program.tensors[id];
    auto read = static_cast<double>(source.bytes().present());
    if (primitive.is_map() && primitive.value->bound == 0) {
      const size_t each = loads_of(primitive.value, id).size() * size_of(source.type);
      read = std::min(read, points * static_cast<double>(each));
    }
    bytes += read;
  }
  return bytes;
}

bool fits_in_kernel(const Primitive& primitive) {
  return nodes_of(primitive.expressions()).size() <= kMaxKernelNodes &&
         primitive.reads().size() <= kMaxKernelTensors;
}

}  // namespace ocellus
