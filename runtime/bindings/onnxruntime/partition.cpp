// A node's round counts the hand-overs on the longest way to it. Odd rounds are Ocellus's parts.
//
//   Conv -> Relu -> StringNormalizer -> Add       rounds 1, 1, 2, 3
#include "runtime/bindings/onnxruntime/partition.h"

#include <algorithm>
#include <map>

#include "runtime/bindings/onnxruntime/read_graph.h"

namespace ocellus::provider {

std::vector<std::vector<const OrtNode*>> partition(const std::vector<Ort::ConstNode>& nodes,
                                                   const std::vector<bool>& taken) {
  std::map<std::string, size_t> writers;
  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<int> rounds(nodes.size());
  std::vector<bool> is_constant = taken;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Ort::ConstValueInfo& value : values_read_by(nodes[i])) {
      const auto writer = writers.find(value.GetName());
      if (writer == writers.end()) {
        is_constant[i] = is_constant[i] && value.IsConstantInitializer();
        continue;
      }
      readers[writer->second].push_back(i);
      rounds[i] = std::max(rounds[i], rounds[writer->second]);
      is_constant[i] = is_constant[i] && is_constant[writer->second];
    }
    if ((rounds[i] % 2 == 1) != taken[i]) ++rounds[i];
    for (const Ort::ConstValueInfo& value : nodes[i].GetOutputs()) {
      if (value != nullptr) writers[value.GetName()] = i;
    }
  }
  // Weights that are dequantised in an earlier part would be a run-time input of their layer.
  for (size_t i = nodes.size(); i-- > 0;) {
    if (!is_constant[i] || readers[i].empty()) continue;
    const int first =
        rounds[std::ranges::min(readers[i], {}, [&](size_t reader) { return rounds[reader]; })];
    rounds[i] = first % 2 == 1 ? first : first - 1;
  }
  std::map<int, std::vector<const OrtNode*>> by_round;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (taken[i]) by_round[rounds[i]].push_back(nodes[i]);
  }
  std::vector<std::vector<const OrtNode*>> parts;
  for (auto& [round, part] : by_round) parts.push_back(std::move(part));
  return parts;
}

}  // namespace ocellus::provider
