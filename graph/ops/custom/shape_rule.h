// The shape rule of a user's operator, read from its text:
//
//   x: T [n, c, h, w]    bias?: T [c]    y: T [n, c, h * scale, (w + pads[1]) / 2]
//
// It is data, so a cache's key can hold it, and its sizes stay open.
#pragma once

#include <ocellus/custom_operator.h>

#include "graph/primitives/expr_node.h"

namespace ocellus {

/// An expression of whole numbers.
struct SizeRule {
  Op op = Op::Literal;  ///< Or Variable for a name, Load for NAME[i], or one of two operands.
  std::int64_t number = 0;
  std::string name;
  std::vector<SizeRule> operands;
};

struct TensorRule {
  std::string text;
  std::string name;
  bool is_optional = false;
  std::string type;  ///< An element type, a variable, or nothing.
  std::optional<std::vector<SizeRule>> shape;
  std::optional<std::size_t> rest;  ///< How many of those come before "...".
};

struct ShapeRule {
  std::vector<TensorRule> inputs;
  std::vector<TensorRule> outputs;
  std::optional<SizeRule> items;
  std::vector<std::string> sizes;  ///< The names that the inputs' shapes define.
  std::vector<int> host_inputs;    ///< Those whose elements it reads.
};

/// Throws if it cannot be read, or uses a name that nothing defines.
ShapeRule read_shape_rule(const CustomOperator& custom);

}  // namespace ocellus
