#include "graph/ops/checks.h"
#include "graph/ops/math/contraction.h"

namespace ocellus {
namespace {

void matmul(Lowering& op) {
  const Value a = op.input(0);
  const Value b = op.input(1);
  op.set_output(0, multiply_matrices(op, a.type, a.shape, a, b.shape, b));
}

void gemm(Lowering& op) {
  const Value a = op.input_of_rank(0, 1, true);
  const Value b = op.input_of_rank(1, 2);
  const auto turned = [&]<class T>(std::vector<T> axes, const char* attribute) {
    if (op.node.flag(attribute) && axes.size() > 1) std::swap(axes[axes.size() - 2], axes.back());
    return axes;
  };
  const Value product = multiply_matrices(
      op, a.type, turned(a.shape, "transA"),
      [&](const Indices& at) { return a(turned(at, "transA")); }, turned(b.shape, "transB"),
      [&](const Indices& at) { return b(turned(at, "transB")); });
  const float beta = op.node.real("beta", 1.0F);
  const bool adds = op.has_input(2) && beta != 0;
  if (adds) {
    require(broadcast_shapes(product.shape, op.input(2).shape) == product.shape,
            "cannot add {} to a product of {}", to_string(op.input(2).shape),
            to_string(product.shape));
  }
  op.output(a.type, product.shape, [&](const Indices& at) {
    const Expr scaled = product(at) * op.node.real("alpha", 1.0F);
    return adds ? scaled + op.input(2).broadcast(at) * beta : scaled;
  });
}

void grouped_matmul(Lowering& op) {
  const Value x = op.input_of_rank(0, 2);
  const Value weights = op.input_of_rank(1, 3);
  const Value choices = op.input_of_rank(2, 2);
  const bool turned = op.node.flag("transB");
  require(weights.shape[turned ? 2 : 1] == x.shape[1] && choices.shape[0] == x.shape[0],
          "cannot multiply {} by {}", to_string(x.shape), to_string(weights.shape));
  check_indices(op, choices, {weights.shape[0]});
  op.output(x.type, concatenate(choices.shape, {weights.shape[turned ? 1 : 2]}),
            [&](const Indices& at) {
              const Expr group = position_in(choices({at[0], at[1]}), weights.shape[0]);
              const Expr sum = op.reduce(Op::Add, {x.shape[1]}, [&](const Indices& k) {
                return x({at[0], k[0]}) *
                       (turned ? weights({group, at[2], k[0]}) : weights({group, k[0], at[2]}));
              });
              return op.has_input(3) ? sum + op.input(3)({group, at[2]}) : sum;
            });
}

/// Gaussian elimination with partial pivoting.
void determinant(Lowering& op) {
  const Value x = op.input_of_rank(0, 2, true);
  const Extent n = x.shape.back();
  require(x.shape[x.rank() - 2] == n && is_float(x.type), "it needs square float matrices, not {}",
          to_string(x.shape));
  const Extents stack = slice(x.shape, 0, x.rank() - 2);
  // Below the matrix: the pivot's row, each row's factor, the pivot's position, and the result.
  const Value state = op.declare(x.type, {element_count(stack), n + 4, max(n, 1)});
  const Expr matrix = variable(kInstance, state.shape[0]);
  const Expr k = variable(kStep, n);
  const Expr e = variable(kElement, n);
  const Indices cell = unflatten(variable(kElement, n * n), {state.shape[2], state.shape[2]});
  const auto at = [&](const Expr& row, const Expr& column) { return Indices{matrix, row, column}; };
  const auto pivot_row = [&](const Expr& column) { return at(index(n), column); };
  const auto factor = [&](const Expr& row) { return at(index(n + 1), row); };
  const Indices pivot = at(index(n + 2), index(0));
  const Indices result = at(index(n + 3), index(0));

  const auto size = [&](const Expr& row) {
    return select(row >= k, apply(Op::Abs, state(at(row, k))), number(x.type, -1));
  };
  const Expr largest = op.reduce(Op::Max, {n}, [&](const Indices& row) { return size(row[0]); });
  const Expr best = op.reduce(Op::Max, {n}, [&](const Indices& row) {
    return cast(select(equal(size(row[0]), largest), row[0], k), x.type);
  });
  const Expr p = to_index(state(pivot), {0, max(n - 1, 0)});
  const Expr lead = state(pivot_row(k));
  const Recurrence elimination{
      state.shape[0],
      index(n),
      {{n * n, at(cell[0], cell[1]), x.flat(matrix * (n * n) + variable(kElement, n * n))},
       {1, result, number(x.type, 1)}},
      {{1, pivot, best},
       {n, pivot_row(e), state(at(p, e))},
       {n, at(p, e), state(at(k, e))},
       {n, factor(e), select(equal(lead, 0), lead, state(at(e, k)) / lead)},
       {n * n, at(cell[0], cell[1]),
        state(at(cell[0], cell[1])) - state(factor(cell[0])) * state(pivot_row(cell[1]))},
       {1, result, state(result) * select(equal(p, k), lead, -lead)}}};
  op.add({elimination, state.id, state.shape, variables_for(state.shape)});
  op.output(x.type, stack,
            [&](const Indices& point) { return state(with(result, 0, flatten(point, stack))); });
}

}  // namespace

void add_matrix_products(Operators& table) {
  table.insert({
      {"MatMul", {2, {}, matmul}},
      {"GroupedMatMul", {{3, 4}, {"transB"}, grouped_matmul}},
      {"Det", {1, {}, determinant}},
      {"Gemm", {{2, 3}, {"alpha", "beta", "transA", "transB", "broadcast"}, gemm}},
  });
}

}  // namespace ocellus
