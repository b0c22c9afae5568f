#include "graph/lower/scopes.h"

#include <algorithm>

namespace ocellus {

int Scope::count_readers(const std::string& name) {
  if (readers.empty()) {
    for (const Node& node : graph->nodes) {
      for (const std::string& read : node.needed_names()) ++readers[read];
    }
  }
  return readers[name];
}

const Value* Scopes::find(const std::string& name) const {
  for (size_t depth = size(); depth-- > 0;) {
    const auto found = at(depth).values.find(name);
    if (found != at(depth).values.end()) return &found->second;
  }
  return nullptr;
}

Value Scopes::look_up(const std::string& name) const {
  const Value* value = find(name);
  if (value == nullptr) fail(ErrorCode::InvalidModel, "tensor '{}' is not defined", name);
  return *value;
}

CutPoint Scopes::cut_point(const Program& program, const std::vector<Value>& still_needed) const {
  CutPoint point;
  const auto keep = [&](TensorId id) {
    point.live.push_back(id);
    if (const auto count = program.tensors[id].count) point.live.push_back(*count);
  };
  for (const Value& value : still_needed) keep(value.id);
  const auto note = [&](const std::string& name) {
    if (const Value* value = find(name)) keep(value->id);
  };
  for (const Scope& scope : *this) {
    point.path.push_back(scope.position);
    for (const Node& node : std::span(scope.graph->nodes).subspan(scope.position)) {
      std::ranges::for_each(node.needed_names(), note);
    }
    for (const TensorInfo& output : scope.graph->outputs) note(output.name);
  }
  return point;
}

Fault Scopes::fault(const std::string& cause) const {
  std::string path;
  for (const Scope& scope : std::span(*this).subspan(1))
    path += scope.graph->nodes[scope.position].describe() + ": ";
  return {{front().position}, path + cause};
}

}  // namespace ocellus
