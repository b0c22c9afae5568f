#include "graph/import/description/statistics.h"

#include <algorithm>

#include "graph/base/fail.h"

namespace ocellus {
namespace {

bool holds_fractions(const Graph& graph, const std::string& name) {
  const auto constant = std::ranges::find(graph.constants, name, &Constant::name);
  return constant != graph.constants.end() &&
         std::ranges::all_of(to_doubles(constant->tensor), [](double x) { return x > 0 && x < 1; });
}

/// Whether it is a YUV frame's colours, or a crop of those or of a u8 input.
bool holds_levels(const Graph& graph, const Producers& producers, std::string name) {
  // More than any pipeline has, and an end to a cycle.
  constexpr int kMostSteps = 16;
  bool is_cropped = false;
  for (int step = 0; step < kMostSteps && producers.contains(name); ++step) {
    const Node& node = *producers.at(name);
    if (node.op == "YuvToRgb") return true;
    const bool crops = node.op == "CropResize" || node.op == "WarpAffine";
    if (node.inputs.empty() || (!crops && node.op != "Transpose" && node.op != "GaussianPyramid"))
      return false;
    is_cropped = is_cropped || crops;
    name = node.inputs[0];
  }
  const auto input = std::ranges::find(graph.inputs, name, &TensorInfo::name);
  return is_cropped && input != graph.inputs.end() && input->type == DataType::U8;
}

}  // namespace

void check_statistics(const Graph& graph, const std::vector<Node>& written) {
  const Producers producers = producers_in(graph);
  for (const Node& node : written) {
    if ((node.op != "Normalize" && node.op != "NormalizePlanarYUV") || node.inputs.size() != 3)
      continue;
    require(!holds_levels(graph, producers, node.inputs[0]) ||
                !holds_fractions(graph, node.inputs[1]) || !holds_fractions(graph, node.inputs[2]),
            "{}: '{}' has levels of 0..255, but '{}' and '{}' are for 0..1: multiply them by 255, "
            "or put a Div by 255 in front",
            node.describe(), node.inputs[0], node.inputs[1], node.inputs[2]);
  }
}

}  // namespace ocellus
