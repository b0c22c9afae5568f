#include "runtime/import/detectors/evidence.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "runtime/probe.h"

namespace ocellus {
namespace {

/// A quantised score may miss 0..1 by a few of its 256 levels.
constexpr double kScoreSlack = 0.02;

bool only_moves(const Node& node) {
  constexpr auto kOperators = std::to_array<std::string_view>(
      {"Cast", "Concat", "DequantizeLinear", "Flatten", "Gather", "GatherElements", "GatherND",
       "Identity", "QuantizeLinear", "Reshape", "Slice", "Split", "Squeeze", "Transpose",
       "Unsqueeze", "ocellus.EachSample", "ocellus.JoinSamples", "ocellus.Port"});
  return std::ranges::count(kOperators, node.op) > 0;
}

/// Its inputs, without the shapes and the indices of a node that only moves elements.
std::vector<std::string> data_inputs(const Node& node) {
  return only_moves(node) && node.op != "Concat" ? std::vector{node.inputs[0]} : node.inputs;
}

/// Visits the producer of `name`, and then those of the names that `visit` returns, each once.
void walk_back(const Graph& graph, const std::string& name,
               const std::function<std::vector<std::string>(const Node*)>& visit) {
  const Producers producers = producers_in(graph);
  std::set<std::string> seen;
  for (std::vector<std::string> waiting = {name}; !waiting.empty();) {
    const std::string next = waiting.back();
    waiting.pop_back();
    if (next.empty() || !seen.insert(next).second) continue;
    const auto found = producers.find(next);
    const std::vector<std::string> more = visit(found != producers.end() ? found->second : nullptr);
    waiting.insert(waiting.end(), more.rbegin(), more.rend());
  }
}

}  // namespace

std::vector<const Node*> sources_of(const Graph& graph, const std::string& name) {
  std::vector<const Node*> sources;
  walk_back(graph, name, [&](const Node* node) {
    if (node != nullptr && only_moves(*node)) return data_inputs(*node);
    sources.push_back(node);
    return std::vector<std::string>();
  });
  return sources;
}

bool comes_from(const Graph& graph, const std::string& name, std::string_view op) {
  return std::ranges::all_of(sources_of(graph, name),
                             [&](const Node* node) { return node != nullptr && node->op == op; });
}

bool starts_with_result_of(const Graph& graph, const std::string& name, std::string_view op) {
  const std::vector<const Node*> sources = sources_of(graph, name);
  return !sources.empty() && sources[0] != nullptr && sources[0]->op == op;
}

std::vector<std::string> parts_of(const Graph& graph, const std::string& name) {
  std::vector<std::string> parts;
  walk_back(graph, name, [&](const Node* node) {
    if (node != nullptr && node->op == "Concat") parts = node->inputs;
    const bool goes_on = node != nullptr && parts.empty() && only_moves(*node);
    return goes_on ? data_inputs(*node) : std::vector<std::string>();
  });
  return parts;
}

OwnPreprocessing find_own_preprocessing(const Graph& graph) {
  if (graph.inputs.empty()) return {};
  const TensorInfo& image = graph.inputs[0];
  if (image.type == DataType::U8) return {.takes_levels = image.scale.empty()};
  const auto constant_of = [&](const Node& node, const std::string& other) {
    const std::string& name = node.inputs[0] == other ? node.inputs.back() : node.inputs[0];
    const auto found = std::ranges::find(graph.constants, name, &Constant::name);
    const bool is_small = found != graph.constants.end() && found->tensor.size() <= 3;
    return is_small ? to_doubles(found->tensor) : std::vector<double>();
  };
  bool is_reversed = false;
  std::string name = image.name;
  for (const Node& node : graph.nodes) {
    if (std::ranges::count(node.inputs, name) == 0 || node.op == "Shape") continue;
    const std::vector<double> numbers = constant_of(node, name);
    if (node.op == "Mul" || node.op == "Div") {
      // 1 / 255 may be rounded to f16.
      const auto makes_fractions = [&](double x) {
        return std::abs((node.op == "Div" ? x : 1 / x) - 255) < 0.5;
      };
      const bool scales = !numbers.empty() && std::ranges::all_of(numbers, makes_fractions);
      return {scales, scales && is_reversed};
    }
    if (!only_moves(node)) break;
    is_reversed = is_reversed || (node.op == "Gather" && numbers == std::vector<double>{2, 1, 0});
    name = node.outputs[0];
  }
  return {};
}

std::vector<const Node*> steps_after_layers(const Graph& graph, const std::string& name) {
  std::vector<const Node*> steps;
  walk_back(graph, name, [&](const Node* node) {
    const auto is = [&](std::string_view op) { return node->op.find(op) != std::string::npos; };
    if (node == nullptr || is("Conv") || is("MatMul") || is("Gemm") || node->op == "Shape")
      return std::vector<std::string>();
    steps.push_back(node);
    return data_inputs(*node);
  });
  return steps;
}

std::optional<ProbedRows> ProbedRows::of(const Graph& graph, const std::string& rows, float swing) {
  const std::optional<Tensor> tensor = probe_tensor(graph, rows, swing);
  if (!tensor) return std::nullopt;
  ProbedRows probed;
  probed.values_ = to_doubles(*tensor);
  probed.fields_ = tensor->shape().back();
  return probed;
}

bool ProbedRows::all(int64_t first, int64_t count, const std::function<bool(double)>& holds) const {
  for (int64_t row = 0; row < size(); ++row) {
    for (int64_t field = first; field < first + count; ++field) {
      if (const double value = at(row, field); !std::isnan(value) && !holds(value)) return false;
    }
  }
  return true;
}

bool ProbedRows::are_scores(int64_t first, int64_t count) const {
  return all(first, count, [](double x) { return x >= -kScoreSlack && x <= 1 + kScoreSlack; });
}

bool ProbedRows::starts_with_scored_box() const {
  const auto is_near_image = [](double x) { return std::abs(x) <= kLargestFraction; };
  return are_scores(4) && all(2, 2, [](double x) { return x >= -kScoreSlack; }) &&
         (has_boxes_in_pixels() || all(0, 4, is_near_image));
}

bool ProbedRows::is_whole(int64_t field) const {
  return all(field, 1, [](double x) { return x == std::round(x); });
}

bool ProbedRows::has_boxes_in_pixels() const {
  // Twice the bound, since the logarithm of an undecoded size in strides can pass it.
  return !all(0, 4, [](double x) { return x <= 2 * kLargestFraction; });
}

}  // namespace ocellus
