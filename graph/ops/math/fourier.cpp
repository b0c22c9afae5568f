// Fourier transforms, as matrix products. There are three ways, and the cheapest is taken:
//
//   one product with the whole matrix    for a short frame
//   Stockham's FFT                       for a length with small factors: a product for each
//   Bluestein's algorithm                for any other: a convolution, by FFTs of a longer length
#include "graph/ops/math/fourier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "graph/ops/math/contraction.h"

namespace ocellus {
namespace {

/// What a stage of an FFT costs beside its product, in multiply-adds for each point. Fitted to 300
/// real frames on a CPU, where two stages overtake the whole matrix at about 600 points.
constexpr double kStageOverhead = 200;
/// A matrix of up to 1 MiB stays cached, and its one kernel beats an FFT's short ones.
constexpr double kSmallMatrix = 1 << 18;
constexpr int kMostStages = 6;
/// A length that only a run knows takes the whole matrix up to this, since each run computes that.
constexpr int64_t kLongestOpenMatrix = 1024;
/// Up to this its FFTs have three stages, of a radix of 128 at most. Then they have five.
constexpr int64_t kLongestForThreeStages = 1 << 20;
/// The indices of Bluestein's table of roots must not overflow.
constexpr int64_t kLongestTransform = kMaxIndex / 18;

/// [length, 2]: the real and imaginary parts of exp(-2 pi i k / length), or of its conjugate.
Value roots_of_unity(Lowering& op, DataType type, const Extent& length, bool inverse) {
  constexpr double kQuarterTurn = std::numbers::pi / 2;
  if (!length.is_fixed()) {
    return op.map(type, {length, 2}, [&](const Indices& at) {
      // Whole quarter turns are taken out in integers, so the angle that is rounded is small.
      const Expr quarters = (at[0] * 8 + length) / (length * 2);
      const Expr angle = cast(at[0] * 4 - quarters * length, type) / length * kQuarterTurn;
      // The imaginary part is the cosine a quarter turn on, or back for an inverse transform.
      const Expr quadrant = (quarters + at[1] * (inverse ? 3 : 1)) % 4;
      const Expr size =
          select(equal(quadrant % 2, 0), apply(Op::Cos, angle), -apply(Op::Sin, angle));
      return select(quadrant < 2, size, -size);
    });
  }
  const int64_t count = length.fixed();
  std::vector<double> roots(element_count(Shape{count, 2}));
  for (int64_t i = 0; i < count; ++i) {
    const double angle = 4 * kQuarterTurn * static_cast<double>(i) / static_cast<double>(count);
    roots[2 * i] = std::cos(angle);
    roots[2 * i + 1] = std::sin(inverse ? angle : -angle);
  }
  return op.constant(make_tensor(type, {count, 2}, roots));
}

/// What takes one part of a sample to one part of a bin. `from` and `to` are a position and a part.
Expr matrix_entry(const Value& roots, const Indices& from, const Indices& to) {
  const Expr root = roots({from[0] * to[0] % roots.shape[0], (from[1] + to[1]) % 2});
  return select(from[1] > to[1], -root, root);
}

/// A complex number, as a function from 0 or 1 to its real or imaginary part.
using ComplexParts = std::function<Expr(const Expr& part)>;

Expr complex_product(const ComplexParts& a, const ComplexParts& b, const Expr& part) {
  const Expr cross = a(1 - part) * b(index(1));
  return a(part) * b(index(0)) + select(equal(part, 0), -cross, cross);
}

/// The FFT of [lists, parts, length], which gives [lists, 2, length]. The length is the product of
/// the radices. A position has the digits (radix, rest, done) before a stage and (rest, radix,
/// done) after it, so the bins end in order.
Value stockham(Lowering& op, Value x, const Extents& radices, bool inverse) {
  const Extent lists = x.shape[0];
  const Extent length = x.shape[2];
  for (size_t stage = 0; stage < radices.size(); ++stage) {
    const Extent radix = radices[stage];
    const Extent rest = element_count(Extents(slice(radices, stage + 1)));
    const Extent done = element_count(Extents(slice(radices, 0, stage)));
    const Value roots = roots_of_unity(op, x.type, radix, inverse);
    const Extents inputs = {x.shape[1], radix};
    const Extents outputs = {2, radix};
    const Value sums = multiply_matrices(
        op, x.type, {lists, rest * done, element_count(inputs)},
        [&](const Indices& at) {
          const Indices from = unflatten(at[2], inputs);
          return x({at[0], from[0], from[1] * (rest * done) + at[1]});
        },
        {element_count(inputs), element_count(outputs)},
        [&](const Indices& at) {
          const Indices from = unflatten(at[0], inputs);
          const Indices to = unflatten(at[1], outputs);
          return matrix_entry(roots, {from[1], from[0]}, {to[1], to[0]});
        });
    Operand twiddles;
    if (!rest.is(1)) {
      const Value finer = roots_of_unity(op, x.type, rest * radix, inverse);
      twiddles = op.map(x.type, {2, rest, radix},
                        [&](const Indices& at) { return finer({at[1] * at[2], at[0]}); });
    }
    const Value turned = op.map(x.type, {lists, 2, rest, radix, done}, [&](const Indices& at) {
      const auto sum = [&](const Expr& part) {
        return sums({at[0], at[2] * done + at[4], part * radix + at[3]});
      };
      if (!twiddles) return sum(at[1]);
      return complex_product(
          sum, [&](const Expr& part) { return (*twiddles)({part, at[2], at[3]}); }, at[1]);
    });
    x = op.reshape(turned, {lists, 2, length});
  }
  return x;
}

/// In multiply-adds.
double cost_of_stages(const Shape& radices) {
  double for_a_point = 0;
  for (const int64_t radix : radices)
    for_a_point += 4 * static_cast<double>(radix) + kStageOverhead;
  return for_a_point * static_cast<double>(element_count(radices));
}

/// The prime factors of `length`, multiplied into about equal radices.
Shape cheapest_radices(int64_t length) {
  Shape primes;
  for (int64_t factor = 2; factor * factor <= length; ++factor) {
    for (; length % factor == 0; length /= factor) primes.push_back(factor);
  }
  if (length > 1 || primes.empty()) primes.push_back(length);
  std::vector<Shape> choices;
  for (int stages = 1; stages <= kMostStages; ++stages) {
    Shape& radices = choices.emplace_back(stages, 1);
    for (auto prime = primes.rbegin(); prime != primes.rend(); ++prime)
      *std::ranges::min_element(radices) *= *prime;
  }
  return std::ranges::min(choices, {}, cost_of_stages);
}

/// Of a length of `least` or more.
Extents radices_to_cover(const Extent& least, int stages_if_open) {
  if (!least.is_fixed()) {
    const Expr root = apply(Op::Pow, cast(index(least), DataType::F64), 1.0 / stages_if_open);
    return Extents(stages_if_open, as_dimension(extent_from(apply(Op::Floor, root)) + 1));
  }
  std::vector<Shape> choices;
  for (const int64_t odd : {1, 3, 5, 9}) {
    const auto even = std::bit_ceil<uint64_t>(ceil_div(least.fixed(), odd));
    choices.push_back(cheapest_radices(odd * static_cast<int64_t>(even)));
  }
  return std::ranges::min(choices, {}, cost_of_stages);
}

/// The first `bins` of the transform of [lists, parts, samples], as [lists, 2, bins]. With the
/// chirp w(n) = exp(-pi i n^2 / length), bin k is w(k) times the sum of x(n) w(n) conj(w(k - n)).
Value bluestein(Lowering& op, const Value& x, const Extent& length, const Extent& bins,
                const Extents& radices, bool inverse) {
  const Extent samples = x.shape[2];
  const Extent padded = element_count(radices);
  const Value roots = roots_of_unity(op, x.type, 2 * length, inverse);
  const Value chirp = op.map(x.type, {2, length}, [&](const Indices& at) {
    const Expr n = cast(at[1], DataType::I64);
    return roots({to_index(n * n % (2 * length), {0, 2 * length - 1}), at[0]});
  });
  const auto row = [](const Value& of, const Expr& list, const Expr& position) {
    return [=](const Expr& part) { return of({list, part, position}); };
  };
  const auto chirp_at = [&](const Expr& n) {
    return [=](const Expr& part) { return chirp({part, n}); };
  };
  const Expr zero = number(x.type, 0);
  const Value signal = op.map(x.type, {x.shape[0], 2, padded}, [&](const Indices& at) {
    const Expr turned = x.shape[1].is(1)
                            ? x({at[0], index(0), at[2]}) * chirp({at[1], at[2]})
                            : complex_product(row(x, at[0], at[2]), chirp_at(at[2]), at[1]);
    return select(at[2] < samples, turned, zero);
  });
  const Value filter = op.map(x.type, {1, 2, padded}, [&](const Indices& at) {
    const Expr back = padded - at[2];
    const Expr tap = select(at[2] < bins, chirp({at[1], at[2]}),
                            select(back < samples, chirp({at[1], back}), zero));
    return select(equal(at[1], 0), tap, -tap) / padded;
  });
  const Value spectrum = stockham(op, signal, radices, false);
  const Value response = stockham(op, filter, radices, false);
  const Value filtered = op.map(x.type, spectrum.shape, [&](const Indices& at) {
    return complex_product(row(spectrum, at[0], at[2]), row(response, index(0), at[2]), at[1]);
  });
  const Value sums = stockham(op, filtered, radices, true);
  return op.map(x.type, {x.shape[0], 2, bins}, [&](const Indices& at) {
    return complex_product(row(sums, at[0], at[2]), chirp_at(at[2]), at[1]);
  });
}

struct FourierMethod {
  Extents radices;  ///< None for the whole matrix.
  bool convolves = false;
};

/// `from` and `to` are the counts of positions and of parts.
FourierMethod choose_fourier_method(const Extent& length, const Extents& from, const Extents& to) {
  if (!length.is_fixed()) {
    if (length <= kLongestOpenMatrix) return {};
    return {radices_to_cover(length + to[0] - 1, length <= kLongestForThreeStages ? 3 : 5), true};
  }
  const Extent samples = from[0].is_fixed() ? from[0] : length;
  const auto by_matrix = static_cast<double>(samples.fixed() * from[1].fixed()) *
                         static_cast<double>(to[0].fixed() * to[1].fixed());
  const Shape own = cheapest_radices(length.fixed());
  const Shape longer = fixed(radices_to_cover(samples + to[0] - 1, 0));
  const double by_convolution = 2 * cost_of_stages(longer);
  if (by_matrix <= std::max(kSmallMatrix, std::min(cost_of_stages(own), by_convolution))) return {};
  if (cost_of_stages(own) <= by_convolution) return {own};
  return {longer, true};
}

}  // namespace

Value fourier_transform(Lowering& op, const Value& x, const Extent& length, bool inverse,
                        bool onesided) {
  const int64_t parts = x.shape.back().pin();  // Real or complex: another formula.
  require((parts == 1 || parts == 2) && length > 0, "cannot transform shape {} with length {}",
          to_string(x.shape), length);
  if (length > kLongestTransform)
    fail(ErrorCode::Unsupported, "a transform of length {} is too long", length);
  const bool to_real = inverse && onesided;
  const Extents from = {min(x.shape[x.rank() - 2], to_real ? length / 2 + 1 : length), parts};
  const Extents to = {onesided && !inverse ? length / 2 + 1 : length, to_real ? 1 : 2};
  const Extents stack = slice(x.shape, 0, x.rank() - 2);
  const Extent lists = element_count(stack);
  const DataType type = value_type(x.type);
  const auto sample = [&](const Expr& list, const Indices& at) {
    return x(concatenate(unflatten(list, stack), at));
  };
  const auto weighted = [&](Expr value, const Expr& position) {
    if (inverse) value = value / length;
    // Each frequency stands for its mirror image too, unless it is its own.
    return to_real ? select(equal(position * 2 % length, 0), value, value * 2) : value;
  };

  const auto [radices, convolves] = choose_fourier_method(length, from, to);
  if (radices.empty()) {
    const Value roots = roots_of_unity(op, type, length, inverse);
    const Value product = multiply_matrices(
        op, x.type, {lists, from[0] * parts},
        [&](const Indices& at) { return sample(at[0], {at[1] / parts, at[1] % parts}); },
        {from[0] * parts, element_count(to)},
        [&](const Indices& at) {
          const Indices source = unflatten(at[0], from);
          return weighted(matrix_entry(roots, source, unflatten(at[1], to)), source[0]);
        });
    return op.reshape(product, concatenate(stack, to));
  }
  const Value signal =
      op.map(type, {lists, parts, convolves ? from[0] : length}, [&](const Indices& at) {
        return select(at[2] < from[0], weighted(sample(at[0], {at[2], at[1]}), at[2]),
                      number(type, 0));
      });
  const Value bins = convolves ? bluestein(op, signal, length, to[0], radices, inverse)
                               : stockham(op, signal, radices, inverse);
  return op.map(x.type, concatenate(stack, to), [&](const Indices& at) {
    return bins({flatten(slice(at, 0, stack.size()), stack), at.back(), at[stack.size()]});
  });
}

}  // namespace ocellus
