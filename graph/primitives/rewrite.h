// Walking and rewriting expressions.
#pragma once

#include <functional>
#include <map>

#include "graph/primitives/expr.h"

namespace ocellus {

/// Every distinct node of the roots, operands first.
std::vector<Expr> nodes_of(const std::vector<Expr>& roots);

/// The distinct nodes of `root` that have the operation.
std::vector<Expr> find_all(const Expr& root, Op op);

/// The distinct loads of one tensor.
std::vector<Expr> loads_of(const Expr& root, TensorId tensor);

/// Rebuilds `root` from its leaves up. `rule` sees each node with its operands already rewritten,
/// and returns it or its replacement, which is not rewritten again.
Expr rewrite(const Expr& root, const std::function<Expr(const Expr&)>& rule);

/// Replaces the variables that `values` names, all at once.
using Bindings = std::map<int, Expr>;
Expr substitute(const Expr& root, const Bindings& values);
Indices substitute(const Indices& roots, const Bindings& values);
/// Binds variable i to `values[i]`.
Bindings bind_axes(const Indices& values);

/// Replaces every occurrence of the node `from`.
Expr replace(const Expr& root, const Expr& from, const Expr& to);

/// Replaces each load of `tensor` by what `element` makes of its indices.
Expr replace_loads(const Expr& root, TensorId tensor,
                   const std::function<Expr(const Indices&)>& element);

/// With each run-time size replaced by its present value, which is guarded.
Expr with_fixed_sizes(const Expr& root);

/// Renames the variables that `root` binds so that none is in `taken`. Empty if names run out.
Expr rename_bound_variables(const Expr& root, Variables taken);

}  // namespace ocellus
