#include "runtime/probe.h"

#include <ocellus/error.h>

#include "graph/interpreter/evaluate.h"
#include "graph/lower/lower.h"
#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"

namespace ocellus {
namespace {

/// The interpreter takes some tens of milliseconds for this many operations.
constexpr double kSmallNetwork = kMaxHostOperations / 20;
/// Sums of 8-bit products are about this much larger than the real numbers that they stand for.
constexpr double kQuantisedSumFactor = 1 << 16;

double total_operations(const Program& program) {
  double total = 0;
  for (const Primitive& primitive : program.primitives)
    total += primitive.is_special() ? kSmallNetwork : estimate_operations(primitive);
  return total;
}

void replace_layers(Program& program, float swing) {
  for (Primitive& primitive : program.primitives) {
    if (primitive.contraction() == nullptr) continue;
    const double size = swing * (is_quantised(primitive) ? kQuantisedSumFactor : 1);
    Expr place = index(0);
    for (const Expr& along_axis : primitive.store) place = place + along_axis;
    const Expr sum =
        select(equal(place % 2, 0), number(DataType::F32, size), number(DataType::F32, -size));
    primitive.kind = Map{};
    primitive.value = cast(sum, program.tensors[primitive.output].type);
  }
  remove_dead_code(program);
}

Tensor mid_grey(DataType type, const Shape& shape) {
  const double level = is_float(type) ? 0.5 : type == DataType::U8 ? 128 : 0;
  return make_tensor(type, shape, std::vector<double>(element_count(shape), level));
}

}  // namespace

std::optional<Tensor> probe_tensor(Graph graph, const std::string& name, float swing) {
  graph.outputs = {{name}};
  remove_unused(graph);
  std::vector<Shape> shapes;
  for (const TensorInfo& input : graph.inputs) shapes.push_back(fixed_shape(input).value());
  Lowered lowered = lower_unrolled(graph, shapes);
  Program& program = lowered.program;
  if (!lowered.interface.is_last || program.inputs.size() != shapes.size()) return std::nullopt;
  remove_dead_code(program);
  if (swing != 0 || total_operations(program) > kSmallNetwork) replace_layers(program, swing);
  if (total_operations(program) > kMaxHostOperations) return std::nullopt;
  const Uses uses(program);
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const bool is_read = !uses.readers[program.inputs[i]].empty();
    inputs.push_back(mid_grey(graph.inputs[i].type, is_read ? shapes[i] : Shape()));
  }
  try {
    return evaluate(program, {inputs.begin(), inputs.end()})[0];
  } catch (const Error&) {
    // Made-up values may give an index or a divisor that no real run has.
    return std::nullopt;
  }
}

}  // namespace ocellus
