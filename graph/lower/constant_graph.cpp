#include "graph/base/fail.h"
#include "graph/interpreter/evaluate.h"
#include "graph/lower/lower.h"
#include "graph/lower/validate.h"

namespace ocellus {

std::vector<Tensor> evaluate_constant_graph(Graph graph) {
  validate(graph);
  const Lowered lowered = lower_unrolled(graph, {}, /*checks_values=*/true);
  if (!lowered.interface.is_last || !lowered.program.inputs.empty())
    fail(ErrorCode::Unsupported, "its values cannot be computed without a run");
  std::vector<Tensor> results = evaluate(lowered.program, {});
  for (const Status& status : lowered.interface.statuses) {
    if (const auto fault = describe_fault(graph, status, results.back()))
      fail(ErrorCode::InvalidModel, "{}", *fault);
    results.pop_back();
  }
  return results;
}

}  // namespace ocellus
