#include "graph/ops/checks.h"

namespace ocellus {
namespace {

void output_loss(Lowering& op, const Value& log_probabilities) {
  const Value targets = op.input(1);
  Extents samples = log_probabilities.shape;
  const Extent classes = samples[1];
  samples.erase(samples.begin() + 1);
  require(targets.shape == samples, "the targets have shape {}, but need {}",
          to_string(targets.shape), to_string(samples));
  const DataType type = log_probabilities.type;
  check_within(
      op, targets, {-classes, classes - 1}, "a target",
      op.node.has("ignore_index") ? std::optional(op.node.integer("ignore_index")) : std::nullopt);
  const auto unless_ignored = [&](const Indices& at, const Expr& value) {
    if (!op.node.has("ignore_index")) return value;
    const Expr ignored = literal(DataType::I64, {op.node.integer("ignore_index")});
    return select(equal(cast(targets(at), DataType::I64), ignored), like(value, 0), value);
  };
  const auto weight = [&](const Indices& at) {
    return op.has_input(2) ? op.input(2)({position_in(targets(at), classes)}) : number(type, 1);
  };
  const Value losses = op.map(type, samples, [&](const Indices& at) {
    Indices point = at;
    point.insert(point.begin() + 1, position_in(targets(at), classes));
    return unless_ignored(at, -log_probabilities(point) * weight(at));
  });
  const std::string reduction = op.node.text("reduction", "mean");
  if (reduction == "none") return op.set_output(0, losses);
  op.output(type, {}, [&](const Indices&) {
    Expr sum = op.reduce(Op::Add, samples, losses);
    if (reduction == "sum") return sum;
    return sum / op.reduce(Op::Add, samples,
                           [&](const Indices& at) { return unless_ignored(at, weight(at)); });
  });
}

void cross_entropy(Lowering& op) {
  const Value log_probabilities =
      op.call("LogSoftmax", {op.input_of_rank(0, 2, true)}, {{"axis", 1}});
  output_loss(op, log_probabilities);
  op.set_output(1, log_probabilities);
}

}  // namespace

void add_losses(Operators& table) {
  const std::vector<AttributeRule> attributes = {"ignore_index",
                                                 one_of("reduction", {"none", "sum", "mean"})};
  table.insert({
      {"NegativeLogLikelihoodLoss",
       {{2, 3}, attributes, [](Lowering& op) { output_loss(op, op.input_of_rank(0, 2, true)); }}},
      {"SoftmaxCrossEntropyLoss", {{2, 3}, attributes, cross_entropy, {1, 2}}},
  });
}

}  // namespace ocellus
