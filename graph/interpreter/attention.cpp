#include <algorithm>
#include <cmath>

#include "graph/interpreter/evaluate.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {

Tensor evaluate_attention(const Attention& attention, const TensorLookup& lookup) {
  const int64_t keys = attention.keys.fixed();
  const int64_t channels = attention.channels;
  const Expr product = substitute(attention.query * attention.key,
                                  {{kFeature, variable(kFirstBoundVariable, attention.features)}});
  const Expr score =
      replace(attention.score, accumulator(),
              reduce(Op::Add, kFirstBoundVariable, product, index(attention.features)));
  const NewTensor result = allocate(DataType::F32, fixed(attention.extents()));
  for (int64_t head = 0; head < attention.heads; ++head) {
    const auto table = [&](const Expr& element, int rows, int columns, const Shape& shape) {
      const Indices at = variables_for(shape);
      const Bindings point = {{kHead, index(head)}, {rows, at[0]}, {columns, at[1]}};
      return to_doubles(tabulate(DataType::F32, shape, substitute(element, point), lookup));
    };
    std::vector<double> scores = table(score, kQuery, kKey, {attention.queries.fixed(), keys});
    const std::vector<double> values =
        table(attention.value, kKey, kValueChannel, {keys, channels});
    for (int64_t query = 0; query < attention.queries; ++query) {
      const std::span<double> row = std::span(scores).subspan(query * keys, keys);
      const double largest = std::ranges::max(row);
      const bool has_no_keys = attention.allows_no_keys && largest == -HUGE_VAL;
      double total = 0;
      for (double& x : row) total += x = std::exp(x - largest);
      std::vector<double> sums(channels);
      for (int64_t key = 0; key < keys; ++key) {
        const double weight = has_no_keys ? 0 : row[key] / total;
        for (int64_t c = 0; c < channels; ++c) sums[c] += weight * values[key * channels + c];
      }
      std::ranges::copy(sums,
                        result.as<float>() + ((query * attention.heads + head) * channels).fixed());
    }
  }
  return result.tensor;
}

}  // namespace ocellus
