#include <algorithm>

#include "graph/base/fail.h"
#include "graph/builder/check.h"
#include "graph/builder/inline_graph.h"
#include "graph/lower/lower.h"
#include "graph/lower/validate.h"

namespace ocellus {
namespace {

/// An open size can only be the one that the model declares, unless it is a batch.
TensorInfo as_it_must_be(const Facts& given, const TensorInfo& declared, const std::string& name) {
  TensorInfo input{name, given.type.value_or(declared.type), given.shape};
  if (!declared.shape) return input;
  if (!input.shape) input.shape.emplace(declared.shape->size());
  for (size_t axis = 0; input.shape->size() == declared.shape->size() && axis < input.shape->size();
       ++axis) {
    const Dimension& fixed = (*declared.shape)[axis];
    if (!(*input.shape)[axis].size && fixed.size && (axis > 0 || fixed.size != 1))
      (*input.shape)[axis] = fixed;
  }
  return input;
}

bool have_same_sizes(const TensorInfo& a, const TensorInfo& b) {
  return a.shape && b.shape &&
         std::ranges::equal(*a.shape, *b.shape, {}, &Dimension::size, &Dimension::size);
}

}  // namespace

std::vector<Facts> check_call(const Graph& part, const Node& call,
                              const std::vector<Facts>& given) {
  require(given.size() == part.inputs.size(), "it has {} inputs, but the model takes {}",
          given.size(), part.inputs.size());
  Graph alone;
  Node own = call;
  for (size_t i = 0; i < given.size(); ++i) {
    own.inputs[i] = fmt::format("{} input {}", call.label(), i);
    alone.inputs.push_back(as_it_must_be(given[i], part.inputs[i], own.inputs[i]));
    Graph port{.inputs = {alone.inputs[i]}};
    inline_graph(port, {.inputs = {part.inputs[i]}},
                 {.inputs = {own.inputs[i]}, .name = call.label()});
    check_and_infer(port);
  }
  if (std::ranges::equal(alone.inputs, part.inputs, have_same_sizes)) {
    alone.outputs = part.outputs;
  } else {
    inline_graph(alone, part, own);
    for (size_t i = 0; i < own.outputs.size(); ++i)
      alone.outputs.push_back({own.outputs[i], part.outputs[i].type});
    validate(alone);
    infer_outputs(alone);
  }
  std::vector<Facts> results;
  for (TensorInfo& output : alone.outputs) {
    // The model's names for its sizes are not the caller's.
    for (size_t axis = 0; output.shape && axis < output.shape->size(); ++axis) {
      if ((*output.shape)[axis].name != "count") (*output.shape)[axis].name.clear();
    }
    results.push_back({output.type, output.shape});
  }
  return results;
}

}  // namespace ocellus
