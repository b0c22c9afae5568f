#include "graph/primitives/rewrite.h"

#include <array>
#include <unordered_map>
#include <unordered_set>

#include "graph/primitives/sizes.h"

namespace ocellus {
namespace {

// Recursion is safe here: lowerings and fusion both bound the size of an expression.

void collect(const Expr& node, std::unordered_set<Expr, Expr::Hasher>& seen,
             std::vector<Expr>& nodes) {
  if (!seen.insert(node).second) return;
  for (const Expr& operand : node->operands) collect(operand, seen, nodes);
  nodes.push_back(node);
}

struct Rewriter {
  const std::function<Expr(const Expr&)>& rule;
  std::unordered_map<Expr, Expr, Expr::Hasher> done;

  Expr visit(const Expr& node) {
    if (const auto found = done.find(node); found != done.end()) return found->second;
    std::vector<Expr> operands;
    for (const Expr& operand : node->operands) operands.push_back(visit(operand));
    const bool unchanged = operands == node->operands;
    Expr result = unchanged ? node : rebuild(node, std::move(operands));
    // A node that simplified into another kind is made of parts that the rule has seen.
    if (result->op == node->op && result->id == node->id) result = rule(result);
    done.emplace(node, result);
    return result;
  }
};

}  // namespace

std::vector<Expr> nodes_of(const std::vector<Expr>& roots) {
  std::unordered_set<Expr, Expr::Hasher> seen;
  std::vector<Expr> nodes;
  for (const Expr& root : roots) collect(root, seen, nodes);
  return nodes;
}

std::vector<Expr> find_all(const Expr& root, Op op) {
  std::vector<Expr> nodes = nodes_of({root});
  std::erase_if(nodes, [op](const Expr& node) { return node->op != op; });
  return nodes;
}

std::vector<Expr> loads_of(const Expr& root, TensorId tensor) {
  std::vector<Expr> loads = find_all(root, Op::Load);
  std::erase_if(loads, [tensor](const Expr& node) { return node->id != tensor; });
  return loads;
}

Expr rewrite(const Expr& root, const std::function<Expr(const Expr&)>& rule) {
  return Rewriter{rule, {}}.visit(root);
}

Expr substitute(const Expr& root, const Bindings& values) {
  return rewrite(root, [&](const Expr& node) {
    const auto found = node->op == Op::Variable ? values.find(node->id) : values.end();
    return found == values.end() ? node : found->second;
  });
}

Indices substitute(const Indices& roots, const Bindings& values) {
  Indices result;
  for (const Expr& root : roots) result.push_back(substitute(root, values));
  return result;
}

Bindings bind_axes(const Indices& values) {
  Bindings bindings;
  for (const Expr& value : values) bindings.emplace(static_cast<int>(bindings.size()), value);
  return bindings;
}

Expr replace(const Expr& root, const Expr& from, const Expr& to) {
  return rewrite(root, [&](const Expr& node) { return node == from ? to : node; });
}

Expr replace_loads(const Expr& root, TensorId tensor,
                   const std::function<Expr(const Indices&)>& element) {
  return rewrite(root, [&](const Expr& node) {
    return node->op == Op::Load && node->id == tensor ? element(node->operands) : node;
  });
}

Expr with_fixed_sizes(const Expr& root) {
  if (root->sizes == nullptr) return root;
  return rewrite(root, [](const Expr& node) {
    if (node->op == Op::Size) return node->sizes->pin(node);
    return node->limit ? variable(node->id, Extent(node->limit).pin()) : node;
  });
}

Expr rename_bound_variables(const Expr& root, Variables taken) {
  if ((root->bound & taken) == 0) return root;
  std::array<int, kVariableCount> names{};
  int next = kFirstBoundVariable;
  for (int id = kFirstBoundVariable; id < kVariableCount; ++id) {
    if ((root->bound & bit(id)) == 0) continue;
    while (next < kVariableCount && (taken & bit(next)) != 0) ++next;
    if (next == kVariableCount) return {};
    names[id] = next++;
  }
  return rewrite(root, [&](const Expr& node) {
    if (node->op == Op::Variable && names[node->id] != 0) {
      return variable(names[node->id], extent_of_variable(node));
    }
    if (node->op != Op::Reduce) return node;
    return reduce(node->fold, names[node->id], node.operand(0), node.operand(1));
  });
}

}  // namespace ocellus
