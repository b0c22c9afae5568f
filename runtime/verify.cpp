#include <ocellus/verify.h>

#include <algorithm>
#include <cmath>

#include "backends/difference.h"
#include "runtime/model_access.h"

namespace ocellus {
namespace {

/// How far the worst of a tensor's elements may pass the limit for all of them together. On
/// photos the worst of YOLOX-nano's has 30 times the error of the whole, at a third of that limit.
constexpr double kWorstElement = 30;

/// The error, if it is past what the type allows.
std::optional<double> excess(const Tensor& actual, const Tensor& expected, Precision precision) {
  if (actual.shape() != expected.shape()) return HUGE_VAL;
  const std::vector<double> got = to_doubles(actual);
  const std::vector<double> wanted = to_doubles(expected);
  const DataType type = expected.type();
  const double step = is_integer(type) && size_of(type) <= 2 ? 1 : 0;
  const std::vector<double> scales =
      is_float(type) ? error_scales(expected) : std::vector<double>();
  double scaled_error = 0;
  double worst = 0;
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (std::isfinite(wanted[i])) size += wanted[i] * wanted[i];
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    const double gap = std::fabs(got[i] - wanted[i]);
    if (!std::isfinite(gap) || (!is_float(type) && gap > step)) return HUGE_VAL;
    if (!is_float(type)) continue;
    error += gap * gap;
    scaled_error += std::pow(gap / scales[i], 2);
    worst = std::max(worst, gap / scales[i]);
  }
  if (error == 0) return std::nullopt;
  const double allowed = type == DataType::F16 || precision != Precision::Fp32 ? 1e-2 : 1e-4;
  // The plain norm is that of the large values, and cannot see a wrong channel of small ones.
  const double relative =
      std::sqrt(std::max(error / size, scaled_error / static_cast<double>(got.size())));
  if (relative > allowed) return relative;
  return worst > kWorstElement * allowed ? std::optional(worst) : std::nullopt;
}

std::optional<Difference> first_difference(const Model& model, const std::vector<Input>& inputs,
                                           SessionOptions options) {
  options.seed = options.seed.value_or(0);
  const Outputs actual = Session(model, options).run(inputs);
  const Outputs expected = Session(model, {.device = "reference",
                                           .seed = options.seed,
                                           .inputs_are_stand_ins = options.inputs_are_stand_ins})
                               .run(inputs);
  const std::vector<Node>& nodes = ModelAccess::graph(model).nodes;
  for (size_t i = 0; i < actual.size(); ++i) {
    const std::optional<double> error = excess(actual[i], expected[i], options.precision);
    if (!error) continue;
    const std::string& name = model.outputs()[i].name;
    const auto node = std::ranges::find_if(nodes, [&](const Node& candidate) {
      return std::ranges::count(candidate.outputs, name) > 0;
    });
    return Difference{node != nodes.end() ? node->describe() : "no node", name, *error};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Difference> verify(const Model& model, const std::vector<Input>& inputs,
                                 const SessionOptions& options) {
  const std::optional<Difference> at_output = first_difference(model, inputs, options);
  if (!at_output) return std::nullopt;
  // Exposing every tensor changes what is fused. If that hides the fault, the output is all we
  // know.
  Graph exposed = ModelAccess::graph(model);
  exposed.outputs.clear();
  for (const Node& node : exposed.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty()) exposed.outputs.push_back({name});
    }
  }
  return first_difference(ModelAccess::make(std::move(exposed)), inputs, options)
      .value_or(*at_output);
}

}  // namespace ocellus
