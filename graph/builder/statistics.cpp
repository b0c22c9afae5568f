#include "graph/builder/statistics.h"

#include <algorithm>

#include "graph/base/fail.h"

namespace ocellus {
namespace {

bool holds_fractions(const GraphDraft& draft, const std::string& name) {
  const Tensor* constant = draft.constant_called(name);
  return constant != nullptr &&
         std::ranges::all_of(to_doubles(*constant), [](double x) { return x > 0 && x < 1; });
}

/// Whether it is a YUV frame's colours, or a crop of those or of a u8 input.
bool holds_levels(const GraphDraft& draft, std::string name) {
  // More than any pipeline has, and an end to a cycle.
  constexpr int kMostSteps = 16;
  bool is_cropped = false;
  for (int step = 0; step < kMostSteps && draft.producer_of(name) != nullptr; ++step) {
    const Node& node = *draft.producer_of(name);
    if (node.op == "YuvToRgb") return true;
    const bool crops = node.op == "CropResize" || node.op == "WarpAffine";
    if (node.inputs.empty() || (!crops && node.op != "Transpose" && node.op != "GaussianPyramid"))
      return false;
    is_cropped = is_cropped || crops;
    name = node.inputs[0];
  }
  const auto input = std::ranges::find(draft.inputs(), name, &TensorInfo::name);
  return is_cropped && input != draft.inputs().end() && input->type == DataType::U8;
}

}  // namespace

void check_statistics(const GraphDraft& draft, const Node& node) {
  if ((node.op != "Normalize" && node.op != "NormalizePlanarYUV") || node.inputs.size() != 3)
    return;
  require(!holds_levels(draft, node.inputs[0]) || !holds_fractions(draft, node.inputs[1]) ||
              !holds_fractions(draft, node.inputs[2]),
          "'{}' has levels of 0..255, but '{}' and '{}' are for 0..1: multiply them by 255, "
          "or put a Div by 255 in front",
          node.inputs[0], node.inputs[1], node.inputs[2]);
}

}  // namespace ocellus
