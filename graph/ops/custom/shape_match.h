#pragma once

#include "graph/ops/custom/shape_rule.h"
#include "graph/ops/lowering.h"

namespace ocellus {

/// A shape rule, applied to one node's inputs. Its comparisons become the plan's guards.
class ShapeMatch {
 public:
  /// Throws unless the inputs suit the rule.
  ShapeMatch(const ShapeRule& rule, const AttributeValues& attributes, const Lowering& op);

  Extent evaluate(const SizeRule& size) const;
  DataType type_of(const TensorRule& output) const;
  Extents shape_of(const TensorRule& output) const;

  /// What the rule's own names stand for.
  std::map<std::string, Extent> sizes;
  std::map<std::string, DataType> types;

 private:
  /// False if the input's type or rank does not suit.
  bool bind(const TensorRule& input, const Value& x);
  Extent number_named(const std::string& name) const;
  Extents list_named(const std::string& name) const;

  const ShapeRule& rule_;
  const AttributeValues& attributes_;
  const Lowering& op_;
  std::optional<Extents> rest_;  ///< What "..." stands for.
};

}  // namespace ocellus
