// The test that a kernel makes for a RangeWatch.
#include "backends/opencl/emit/emitter.h"

namespace ocellus::opencl {

void Emitter::watch(const Expr& offset, const Expr& expr, bool is_sum) {
  const RangeWatch& own = watch_.value();
  Expr watched = expr;
  if (own.count) {
    const Expr count = tensors_.address(load(*own.count, DataType::I32, {}));
    watched = select(cast(tensors_.output_row(offset), DataType::I32) < count, expr, like(expr, 0));
  }
  const int64_t lanes = watched->depends_on(kLane) ? blocks_.back().lanes : 1;
  const std::string name = value(watched);
  std::string test;
  if (lanes > 1 && lanes == width_for(lanes) && !has_ptx_) {
    test = fmt::format("any({}({}))", is_sum ? "IS_NOT_FINITE" : "PASSES_HALF", name);
  } else {
    // One instruction for each lane, where vectors are not the machine's own.
    std::string all = lanes == 1 ? name : name + swizzle(0, 1);
    for (int64_t lane = 1; lane < lanes; ++lane) {
      all = fmt::format(fmt::runtime(is_sum ? "{} + {}{}" : "fmax(fabs({}), fabs({}{}))"), all,
                        name, swizzle(lane, 1));
    }
    test = fmt::format("{}({})", is_sum ? "IS_NOT_FINITE" : "PASSES_HALF", declare("float", all));
  }
  needs_.add_helper("emit/watch.cl");
  needs_.flags_argument = tensors_.add(own.flags);
  // The number is an argument, so that equal layers still share a function.
  source_.line("if ({}) SET_FLAG(t{}, {});", test, *needs_.flags_argument,
               tensors_.add_size(index(own.number)));
}

}  // namespace ocellus::opencl
