// The test that a kernel makes for a RangeWatch.
#include "backends/opencl/emit/emitter.h"

namespace ocellus::opencl {
namespace {

/// The sum of some lanes, or their largest magnitude. That takes one instruction for each lane,
/// where vectors are not the machine's own.
std::string fold_in_pairs(const std::string& vector, int64_t first, int64_t lanes, bool adds) {
  if (lanes == 1) return fmt::format("{}({}{})", adds ? "" : "fabs", vector, swizzle(first, 1));
  const std::string low = fold_in_pairs(vector, first, lanes / 2, adds);
  const std::string high = fold_in_pairs(vector, first + lanes / 2, lanes - lanes / 2, adds);
  return adds ? fmt::format("({} + {})", low, high) : fmt::format("fmax({}, {})", low, high);
}

}  // namespace

void Emitter::watch(const Expr& offset, const Expr& expr, bool is_sum) {
  const RangeWatch& own = watch_.value();
  Expr watched = expr;
  if (own.count) {
    const Expr count = tensors_.address(load(*own.count, DataType::I32, {}));
    watched = select(cast(tensors_.output_row(offset), DataType::I32) < count, expr, like(expr, 0));
  }
  const int64_t lanes = watched->depends_on(kLane) ? blocks_.back().lanes : 1;
  const std::string name = value(watched);
  const std::string_view macro = is_sum ? "IS_NOT_FINITE" : "PASSES_HALF";
  std::string test;
  if (lanes > 1 && lanes == width_for(lanes) && !has_ptx_) {
    // PoCL's any() branches for each lane.
    test = declare(vector_of("int", lanes), fmt::format("{}({})", macro, name));
    for (int64_t half = lanes / 2; half > 0; half /= 2)
      test = declare(vector_of("int", half), fmt::format("{0}.lo | {0}.hi", test));
  } else {
    const std::string all = lanes == 1 ? name : fold_in_pairs(name, 0, lanes, is_sum);
    test = fmt::format("{}({})", macro, declare("float", all));
  }
  needs_.add_helper("helpers/watch.cl");
  needs_.flags_argument = tensors_.add(own.flags);
  // The number is an argument, so that equal layers still share a function.
  source_.line("if ({}) SET_FLAG(t{}, {});", test, *needs_.flags_argument,
               tensors_.add_size(index(own.number)));
}

}  // namespace ocellus::opencl
