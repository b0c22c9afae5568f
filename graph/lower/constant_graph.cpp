#include "graph/base/fail.h"
#include "graph/interpreter/evaluate.h"
#include "graph/lower/lower.h"
#include "graph/lower/validate.h"

namespace ocellus {

std::vector<Tensor> evaluate_constant_graph(Graph graph) {
  validate(graph);
  const Lowered lowered = lower_unrolled(graph, {});
  if (!lowered.boundary.complete || !lowered.program.inputs.empty())
    fail(ErrorCode::Unsupported, "its values cannot be computed without a run");
  return evaluate(lowered.program, {});
}

}  // namespace ocellus
