// A Reduce by one work-item: in a loop, or along vectors.
#include "backends/opencl/emit/emitter.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {
namespace {

/// A longer float sum is taken in blocks of this many terms, to bound its rounding error.
constexpr int64_t kTermsInBlock = 256;
constexpr int64_t kMaxUnrolledIterations = 5;

/// How many iterations of `term` a CPU unrolls.
int64_t most_unrolled_on_cpu(const Expr& term) {
  constexpr size_t kMostPlainNodes = 24;
  bool are_runs = true;
  bool are_strided = true;
  for (const Expr& node : find_all(term, Op::Load)) {
    if (!node->depends_on(kLane)) continue;
    const auto strided = split_stride(node.operand(0), kLane);
    are_strided = are_strided && strided;
    are_runs = are_runs && strided && strided->stride.is(1);
  }
  // Each gather takes about a tenth of a second to compile.
  if (term->bound != 0) return are_strided ? kMaxUnrolledIterations : 2;
  // The loop around a plain load would cost as much as that.
  const bool is_plain =
      are_runs && term->depends_on(kLane) && nodes_of({term}).size() <= kMostPlainNodes;
  return is_plain ? 16 : kMaxUnrolledIterations;
}

std::string fold(const Expr& reduction, const std::string& a, const std::string& b, int64_t width) {
  return spell_binary(reduction->fold, reduction->type, a, b, width);
}

}  // namespace

/// Folds `body` for the reduction's variable from `start` up to `end`, in at most `iterations`.
std::string Emitter::fold_range(const Expr& reduction, const Expr& body, const std::string& start,
                                const std::string& end, int64_t stride, int64_t iterations) {
  const int64_t width = width_of(body);
  const Expr identity = identity_of(reduction->fold, reduction->type);
  std::string total =
      declare(register_type(*body, width), width > 1 ? vector(identity) : value(identity));
  std::string next;
  if (reduction->fold == Op::Add && is_float(body->type) && iterations > 2 * kTermsInBlock) {
    const int64_t span = stride * kTermsInBlock;
    source_.line("IN_ORDER");
    const std::string from = open_loop(reduction->id, start, end, std::to_string(span));
    blocks_.back().variables.erase(reduction->id);
    const std::string to =
        declare("index_t", fmt::format("{1} - {0} < {2} ? {1} : {0} + {2}", from, end, span));
    next =
        fold(reduction, total, fold_range(reduction, body, from, to, stride, kTermsInBlock), width);
  } else {
    const int64_t most = has_cpu_style_ ? most_unrolled_on_cpu(body) : kMaxUnrolledIterations;
    const bool unrolls =
        iterations <= most && reduction.operand(1)->op == Op::Literal && stride == 1;
    // A member of a team must have several loads under way, as it has few neighbours that would.
    // So must an item that takes a reduction along vectors by itself.
    const bool is_alone = has_ptx_ && team_.size == 1 && reduction_width_ > 1 && width > 1;
    source_.line("{}", unrolls                        ? "#pragma unroll"
                       : is_alone                     ? "#pragma unroll 16"
                       : team_.shuffles && stride > 1 ? "#pragma unroll 8"
                                                      : "IN_ORDER");
    open_loop(reduction->id, start, end, std::to_string(stride));
    ++open_reductions_;
    if (reduction->fold == Op::Add && body->op == Op::Mul && body->type == DataType::F32) {
      const auto factor = [&](int i) {
        return width > 1 ? vector(body.operand(i)) : value(body.operand(i));
      };
      const std::string first = factor(0);
      next = fmt::format("FMA({}, {}, {})", first, factor(1), total);
    } else {
      next = fold(reduction, total, value(body), width);
    }
    --open_reductions_;
  }
  source_.line("{} = {};", total, next);
  close();
  return total;
}

std::string Emitter::fold_lanes(const Expr& reduction, std::string partial, int64_t width) {
  for (int64_t half = width / 2; half > 0; half /= 2) {
    partial = declare(register_type(*reduction.operand(0), half),
                      fold(reduction, partial + ".lo", partial + ".hi", half));
  }
  return partial;
}

std::string Emitter::reduce_along_vectors(const Expr& reduction, int64_t width) {
  const Expr& body = reduction.operand(0);
  const Extent count(reduction.operand(1));
  const Extent vectors = floor_div(count, width);
  std::string total =
      is_multiple(index(count), width)
          ? declare(register_type(*body, 1), value(identity_of(reduction->fold, body->type)))
          : fold_range(reduction, body, value(index(vectors * width)), value(index(count)), 1,
                       count.is_fixed() ? count.present() % width : width);
  const std::string end = value(index(vectors));
  open("");
  set_lanes(width);
  const Expr position = whole_vector(reduction->id, count, width) * width + variable(kLane, width);
  const std::string partial = fold_range(reduction, substitute(body, {{reduction->id, position}}),
                                         "0", end, 1, index(vectors)->range.high);
  source_.line("{} = {};", total, fold(reduction, total, fold_lanes(reduction, partial, width), 1));
  close();
  return total;
}

std::string Emitter::reduce(const Expr& reduction) {
  const Expr& body = reduction.operand(0);
  const Expr& count = reduction.operand(1);
  hoist(body);
  if (team_.size > 1 && open_reductions_ == 0 && !count->varies && typical(Extent(count)) > 8 &&
      !reduction->depends_on(kSeat))
    return reduce_in_team(reduction);
  if (team_.size == 1 && !count->varies && width_of(reduction) == 1) {
    int64_t width = reduction_width_;
    while (width > typical(Extent(count))) width /= 2;
    // A wide exp repays the gathering of its lanes.
    const bool pays = has_contiguous_load(body, reduction->id) ||
                      (width >= 8 && !find_all(body, Op::Exp).empty());
    if (width >= 4 && body->type != DataType::Bool && can_vectorise({body}, reduction->id) &&
        pays) {
      return reduce_along_vectors(reduction, width);
    }
  }
  return fold_range(reduction, body, "0", value(count), 1, count->range.high);
}

}  // namespace ocellus::opencl
