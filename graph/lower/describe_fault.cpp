#include "graph/base/fail.h"
#include "graph/base/text.h"
#include "graph/lower/lower.h"

namespace ocellus {

std::optional<std::string> describe_fault(const Graph& graph, const Status& status,
                                          const Tensor& word) {
  // A kernel may stand for dozens of nodes, of which the last ones made its result.
  constexpr size_t kMostNamedNodes = 6;
  const auto from_end = static_cast<size_t>(word.values<std::int32_t>()[0]);
  if (from_end == 0) return std::nullopt;
  if (from_end > status.size()) fail(ErrorCode::Device, "the status of the run is damaged");
  const auto& [nodes, cause] = status[status.size() - from_end];
  std::vector<std::string> names;
  for (const int node : std::span(nodes).last(std::min(nodes.size(), kMostNamedNodes)))
    names.push_back(graph.nodes[node].describe());
  return join(names) + ": " + cause;
}

}  // namespace ocellus
