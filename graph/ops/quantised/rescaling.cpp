#include "graph/ops/quantised/rescaling.h"

#include <algorithm>

#include "graph/ops/quantised/steps.h"

namespace ocellus {
namespace {

/// A bias that was quantised with the sums' scale, as i32 again.
Operand as_whole_steps(Lowering& op, const Value& bias, const Value& scales) {
  // Dequantising has rounded it, and the two scales may differ in their last bits.
  constexpr double kRounding = 4e-7;
  if (bias.type != DataType::F32 || scales.type != DataType::F32) return std::nullopt;
  const Value quotients = op.call("Div", {bias, scales});
  const std::optional<Tensor> known = op.around().cheap_constant(quotients);
  if (!known) return std::nullopt;
  std::vector<double> steps = to_doubles(*known);
  for (double& each : steps) {
    const double whole = std::rint(each);
    if (!(std::fabs(each - whole) <= kRounding * std::fabs(whole)) ||
        std::fabs(whole) > kLargestWholeBias)
      return std::nullopt;
    each = whole;
  }
  return op.constant(make_tensor(DataType::I32, known->shape(), steps));
}

void set_result(Lowering& op, Rescalable form) {
  Value result = op.outputs()[0].value();
  form.nodes.push_back(op.position());
  result.rescalable = std::make_shared<const Rescalable>(std::move(form));
  op.set_output(0, result);
}

/// The operator is applied again to the quotient.
Lower moving(const Lower& plain) {
  return [plain](Lowering& op) {
    plain(op);
    const Rescalable* source = rescalable(op, op.input(0));
    if (source == nullptr || !op.outputs()[0]) return;
    Rescalable form = *source;
    form.divide = [divide = source->divide, name = op.node.op, attributes = op.node.attributes,
                   shape = op.outputs()[0]->shape](Lowering& user, double unit) {
      const Value x = divide(user, unit);
      return name == "Transpose" ? user.call(name, {x}, attributes) : user.reshape(x, shape);
    };
    set_result(op, std::move(form));
  };
}

/// Of a Clip. NaN if only a run tells it.
double limit_of(const Lowering& op, const char* attribute, int input, double otherwise) {
  if (!op.has_input(input)) return op.node.has(attribute) ? op.node.real(attribute) : otherwise;
  const std::optional<Tensor> known = op.around().cheap_constant(op.input(input));
  return known && !op.node.has(attribute) ? to_doubles(*known)[0] : NAN;
}

Lower clamping(const Lower& plain) {
  return [plain](Lowering& op) {
    plain(op);
    const Rescalable* source = rescalable(op, op.input(0));
    if (source == nullptr || !op.outputs()[0]) return;
    const double low = limit_of(op, "min", 1, op.node.op == "Relu" ? 0 : -HUGE_VAL);
    const double high = limit_of(op, "max", 2, HUGE_VAL);
    if (!(low <= high)) return;
    set_result(op, {source->divide, source->cuts, source->nodes, std::clamp(source->low, low, high),
                    std::clamp(source->high, low, high)});
  };
}

Lower adding(const Lower& plain) {
  return [plain](Lowering& op) {
    plain(op);
    const Rescalable* a = rescalable(op, op.input(0));
    const Rescalable* b = rescalable(op, op.input(1));
    const auto is_linear = [](const Rescalable* x) {
      return x != nullptr && x->low == -HUGE_VAL && x->high == HUGE_VAL;
    };
    if (!is_linear(a) || !is_linear(b) || !op.outputs()[0]) return;
    const auto divide = [first = a->divide, second = b->divide, name = op.node.op](Lowering& user,
                                                                                   double unit) {
      return user.call(name, {first(user, unit), second(user, unit)});
    };
    set_result(op, {divide, a->cuts, concatenate(a->nodes, b->nodes)});
  };
}

}  // namespace

Value with_division(Lowering& op, Value x, Rescalable::Division divide) {
  if (x.type == DataType::F32)
    x.rescalable = std::make_shared<const Rescalable>(
        Rescalable{std::move(divide), op.around().cuts(), {op.position()}});
  return x;
}

const Rescalable* rescalable(const Lowering& op, const Value& x) {
  return x.rescalable && x.rescalable->cuts == op.around().cuts() ? x.rescalable.get() : nullptr;
}

Value over(Lowering& op, const Value& x, double unit) {
  return unit == 1 ? x : op.map(x.type, x.shape, [&](const Indices& at) { return x(at) / unit; });
}

Value scale_sums(Lowering& op, Value sums, const Value& scales, Operand bias) {
  if (const Operand steps = bias ? as_whole_steps(op, *bias, scales) : Operand()) {
    sums = add_whole_bias(op, sums, *steps);
    bias.reset();
  }
  const auto divide = [=](Lowering& user, double unit) {
    const Value factors = over(user, scales, unit);
    const Value product = user.map(scales.type, sums.shape, [&](const Indices& at) {
      return cast(sums(at), scales.type) * factors.broadcast(at);
    });
    return bias ? user.call("Add", {product, over(user, *bias, unit)}) : product;
  };
  Value real = with_division(op, divide(op, 1), divide);
  real.is_rescaled = true;
  return real;
}

void add_rescaling(Operators& table) {
  wrap_operators(table, moving, {"Transpose", "Reshape", "Flatten"});
  wrap_operators(table, clamping, {"Relu", "Clip"});
  wrap_operators(table, adding, {"Add", "Sub"});
}

}  // namespace ocellus
