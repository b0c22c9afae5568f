#include <algorithm>

#include "graph/regions/passes.h"

namespace ocellus {
namespace {

/// Whether anything in it has read `from`.
bool read_instead(Body& body, Name from, Name to) {
  bool has_read = false;
  for (Statement& statement : body.statements) {
    has_read = has_read || std::ranges::count(statement.inputs, from) > 0;
    std::ranges::replace(statement.inputs, from, to);
    for (Body& inner : statement.bodies) has_read = read_instead(inner, from, to) || has_read;
  }
  return has_read;
}

}  // namespace

void repeat_conversions(SplitModel& model) {
  for (const Statement& conversion : model.main.statements) {
    if (conversion.op == nullptr || !conversion.op->is_repeated_in_bodies ||
        conversion.outputs[0] == kNoName)
      continue;
    for (Statement& statement : model.main.statements) {
      for (Body& body : statement.bodies) {
        const auto own = static_cast<Name>(model.tensors.size());
        if (!read_instead(body, conversion.outputs[0], own)) continue;
        model.tensors.push_back(TensorFacts(model.tensors[conversion.outputs[0]]));
        body.statements.insert(body.statements.begin(), conversion)->outputs = {own};
      }
    }
  }
}

}  // namespace ocellus
