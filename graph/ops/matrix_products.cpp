#include "graph/ops/contraction.h"

namespace ocellus {
namespace {

void matmul(Lowering& op) {
  const Value a = op.input(0);
  const Value b = op.input(1);
  op.set_output(0, multiply_matrices(op, a.type, a.shape, a, b.shape, b));
}

void gemm(Lowering& op) {
  const Value a = op.input_of_rank(0, 2);
  const Value b = op.input_of_rank(1, 2);
  const auto turned = [&]<class T>(std::vector<T> pair, const char* attribute) {
    if (op.node.flag(attribute)) std::swap(pair[0], pair[1]);
    return pair;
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

}  // namespace

void add_matrix_products(Operators& table) {
  table.insert({
      {"MatMul", {2, {}, matmul}},
      {"Gemm", {{2, 3}, {"alpha", "beta", "transA", "transB", "broadcast"}, gemm}},
  });
}

}  // namespace ocellus
