// The draft behind a GraphBuilder and its values, for the bindings.
#pragma once

#include <ocellus/graph_builder.h>

#include "graph/builder/draft.h"

namespace ocellus {

struct BuilderAccess {
  static GraphValue value(const std::shared_ptr<GraphDraft>& draft, const std::string& name);
  static std::vector<GraphValue> values(const std::shared_ptr<GraphDraft>& draft,
                                        const Names& names);
  /// Throws if it is a value of another builder.
  static DraftOperand operand(const GraphDraft& draft, const GraphOperand& operand);
  /// Numbers in any shape, which take their type from their place.
  static GraphOperand plain(const Tensor& numbers);
  /// Takes Python's signs too: graph/builder/signs.h.
  static GraphValue combine(std::string_view sign, const GraphOperand& a, const GraphOperand& b);
  /// With no count it has as few results as it can.
  static std::vector<GraphValue> add_node(GraphBuilder& builder, std::optional<size_t> outputs,
                                          const std::string& op, const GraphOperands& inputs,
                                          const NodeAttributes& attributes,
                                          const std::string& name);
  /// Throws for a value that is left out.
  static GraphDraft& draft_of(const GraphValue& value);
};

}  // namespace ocellus
