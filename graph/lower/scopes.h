// The graphs that a lowering is inside of, outermost first, and the values of their names.
#pragma once

#include <unordered_map>

#include "graph/lower/cuts.h"

namespace ocellus {

struct Scope {
  const Graph* graph;
  int position = 0;  ///< Of the node being lowered.
  std::unordered_map<std::string, Value> values;
  std::unordered_map<std::string, int> readers;  ///< Empty until they are asked for.

  int count_readers(const std::string& name);
};

struct Scopes : std::vector<Scope> {
  /// Throws if no scope defines it.
  Value look_up(const std::string& name) const;
  /// Here, with the named tensors that later nodes need, and `still_needed`.
  CutPoint cut_point(const Program& program, const std::vector<Value>& still_needed) const;
  /// `cause`, as a fault of the node being lowered.
  Fault fault(const std::string& cause) const;

 private:
  const Value* find(const std::string& name) const;
};

}  // namespace ocellus
