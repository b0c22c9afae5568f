// What a node computes, if its operator is not one of Ocellus's.
#pragma once

#include <ocellus/custom_operator.h>

#include "graph/model/graph.h"

namespace ocellus {

struct Operator;

struct Definition {
  std::shared_ptr<const CustomOperator> custom;  ///< Null for an unknown node.
  AttributeValues attributes;                    ///< The node's, and the defaults of the others.
  std::shared_ptr<const Operator> entry;
  /// If set, it stands in the node's place, and `entry` has no lowering. It takes no name from
  /// around it.
  std::shared_ptr<const Graph> body;
};

inline bool is_unknown(const Node& node) { return node.definition && !node.definition->custom; }

/// The operators that a user has given, for those who make nodes.
struct Definer {
  std::function<bool(const std::string& op)> has = [](const std::string&) { return false; };
  /// Sets the definition of a node whose operator it has.
  std::function<void(Node&)> define = [](Node&) {};
};

}  // namespace ocellus
