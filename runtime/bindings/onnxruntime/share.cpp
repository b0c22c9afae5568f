#include "runtime/bindings/onnxruntime/share.h"

#include <algorithm>

#include "graph/base/text.h"
#include "runtime/bindings/onnxruntime/read_graph.h"

namespace ocellus::provider {
namespace {

size_t sum_of_counts(const std::map<std::string, size_t>& counts) {
  size_t sum = 0;
  for (const auto& [name, count] : counts) sum += count;
  return sum;
}

}  // namespace

void Share::add(Ort::ConstNode node) {
  ++operators_[node.GetOperatorType()];
  for (const Ort::ConstValueInfo& value : values_read_by(node)) {
    Ort::ConstValue stored(nullptr);
    if (!value.GetInitializer(stored).IsOK() || stored == nullptr || !stored.IsTensor()) continue;
    if (stored.GetTensorTypeAndShapeInfo().GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
      weights_[value.GetName()] = stored.GetTensorSizeInBytes();
  }
}

size_t Share::nodes() const { return sum_of_counts(operators_); }

size_t Share::weight_bytes() const { return sum_of_counts(weights_); }

std::string Share::list_operators() const {
  constexpr size_t kMostListed = 4;
  std::multimap<size_t, std::string, std::greater<>> by_count;
  for (const auto& [name, count] : operators_) by_count.emplace(count, name);
  std::vector<std::string> entries;
  for (const auto& [count, name] : by_count) entries.push_back(fmt::format("{} {}", count, name));
  if (entries.size() > kMostListed) {
    entries.resize(kMostListed);
    entries.emplace_back("...");
  }
  return join(entries);
}

std::string describe_placement(const std::string& device, size_t parts, const Share& taken,
                               const Share& left) {
  std::string line = "runs on " + (parts > 0 ? device : "ONNX Runtime alone");
  if (left.nodes() == 0) return line;
  if (parts > 0) {
    line += fmt::format(" in {} part{}, and {} of its nodes on ONNX Runtime", parts,
                        parts > 1 ? "s" : "", left.nodes());
  }
  line += fmt::format(" ({}). Ocellus took {} of {} nodes", left.list_operators(), taken.nodes(),
                      taken.nodes() + left.nodes());
  const size_t bytes = taken.weight_bytes() + left.weight_bytes();
  if (bytes > 0)
    line += fmt::format(", with {}% of the weights", 100 * taken.weight_bytes() / bytes);
  return line;
}

}  // namespace ocellus::provider
