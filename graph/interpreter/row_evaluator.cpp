#include "graph/interpreter/row_evaluator.h"

#include <algorithm>
#include <unordered_map>

#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"
#include "graph/primitives/scalar_math.h"

namespace ocellus {
namespace {

constexpr int64_t kMaxRowLength = 512;

template <class T>
Scalar read(const std::byte* data, int64_t position) {
  if constexpr (std::is_same_v<T, bool>) {
    return {data[position] != std::byte{0} ? 1 : 0};
  } else {
    const T element = reinterpret_cast<const T*>(data)[position];
    if constexpr (std::is_same_v<T, Half>) {
      return {.real = to_float(element)};
    } else if constexpr (std::is_floating_point_v<T>) {
      return {.real = element};
    } else {
      return {static_cast<int64_t>(element)};
    }
  }
}

template <class T>
T narrow(Scalar value) {
  if constexpr (std::is_same_v<T, Half>) {
    return to_half(value.real);
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value.real);
  } else {
    return static_cast<T>(value.integer);
  }
}

/// Holds a row of values for each node, and recomputes a node only after one of its variables
/// has changed. What does not vary along the row is computed once for it.
class RowEvaluator {
 public:
  /// Positions along the row: those of slot `base`, plus `stride` for each step.
  struct Address {
    int base = 0;
    int64_t stride = 0;
  };

  RowEvaluator(int row_variable, const TensorLookup& lookup)
      : row_variable_(row_variable), lookup_(lookup) {}

  int compile(const Expr& expr) {
    if (const auto found = slot_of_.find(expr); found != slot_of_.end()) return found->second;
    Slot slot{.expr = expr, .varies = expr->depends_on(row_variable_)};
    if (expr->op == Op::Load) {
      slot.tensor = &lookup_(expr->id);
      slot.address = compile_address(flatten(expr->operands, slot.tensor->shape()));
    } else {
      for (const Expr& operand : expr->operands) slot.operands.push_back(compile(operand));
    }
    slot.values.resize(slot.varies ? kMaxRowLength : 1);
    const int position = static_cast<int>(slots_.size());
    for (int id = 0; id < kVariableCount; ++id) {
      if (expr->depends_on(id)) dependents_[id].push_back(position);
    }
    slots_.push_back(std::move(slot));
    return slot_of_[expr] = position;
  }

  Address compile_address(const Expr& position) {
    const auto strided = split_stride(position, row_variable_);
    return strided ? Address{compile(strided->rest), (strided->stride).fixed()}
                   : Address{compile(position)};
  }

  void set(int variable, int64_t value) {
    variables_[variable] = value;
    for (const int slot : dependents_[variable]) slots_[slot].valid = false;
  }

  void set_row(int64_t start, size_t length) {
    length_ = length;
    set(row_variable_, start);
  }

  Row evaluate(int position) {
    Slot& slot = slots_[position];
    if (!slot.valid) update(slot, {slot.values.data(), slot.varies ? length_ : 1});
    slot.valid = true;
    return {slot.values.data(), slot.varies ? 1U : 0U};
  }

  /// Calls `action(i, position)` for the first `count` elements of the row.
  template <class Action>
  void for_each_position(Address address, size_t count, const Action& action) {
    const Row base = evaluate(address.base);
    int64_t offset = variables_[row_variable_] * address.stride;
    for (size_t i = 0; i < count; ++i, offset += address.stride)
      action(i, base[i].integer + offset);
  }

 private:
  struct Slot {
    Expr expr;
    bool varies = false;
    bool valid = false;
    std::vector<int> operands;
    const Tensor* tensor = nullptr;
    Address address;
    std::vector<Scalar> values;
  };

  void update(const Slot& slot, std::span<Scalar> result) {
    const ExprNode& node = *slot.expr;
    switch (node.op) {
      case Op::Literal: result[0] = node.scalar(); return;
      case Op::Variable:
        for (size_t i = 0; i < result.size(); ++i) {
          result[i].integer = variables_[node.id] + static_cast<int64_t>(i);
        }
        return;
      case Op::Load:
        return visit_type(slot.tensor->type(), [&]<class T>(T) {
          const std::byte* data = slot.tensor->bytes().data();
          for_each_position(slot.address, result.size(),
                            [&](size_t i, int64_t at) { result[i] = read<T>(data, at); });
        });
      case Op::Sum:
        std::ranges::fill(result, Scalar{node.integer});
        for (size_t term = 0; term < slot.operands.size(); ++term) {
          const Row row = evaluate(slot.operands[term]);
          const int64_t coefficient = node.coefficients[term];
          for (size_t i = 0; i < result.size(); ++i)
            result[i].integer += row[i].integer * coefficient;
        }
        return;
      case Op::Reduce: return fold(slot, result);
      default: {
        std::array<Row, 3> rows{};
        for (size_t i = 0; i < slot.operands.size(); ++i) rows[i] = evaluate(slot.operands[i]);
        compute(node, rows, result);
      }
    }
  }

  void fold(const Slot& slot, std::span<Scalar> result) {
    const ExprNode& node = *slot.expr;
    // Folding floats as doubles makes this the more exact side of any comparison.
    const DataType wide = is_float(node.type) ? DataType::F64 : node.type;
    std::ranges::fill(result, identity_of(node.fold, node.type)->scalar());
    const Row count = evaluate(slot.operands[1]);
    int64_t longest = 0;
    for (size_t i = 0; i < result.size(); ++i) longest = std::max(longest, count[i].integer);
    for (int64_t step = 0; step < longest; ++step) {
      set(node.id, step);
      const Row body = evaluate(slot.operands[0]);
      if (count.step == 0) {
        compute_binary(node.fold, wide, {result.data(), 1}, body, result);
        continue;
      }
      for (size_t i = 0; i < result.size(); ++i) {
        if (step >= count[i].integer) continue;
        const Scalar term = body[i];
        compute_binary(node.fold, wide, {&result[i], 0}, {&term, 0}, result.subspan(i, 1));
      }
    }
    for (Scalar& value : result) value = convert(value, wide, node.type);
  }

  int row_variable_;
  const TensorLookup& lookup_;
  size_t length_ = 1;
  std::vector<Slot> slots_;
  std::unordered_map<Expr, int, Expr::Hasher> slot_of_;
  std::array<int64_t, kVariableCount> variables_{};
  std::array<std::vector<int>, kVariableCount> dependents_;
};

/// The innermost axis that is long enough to hide the interpreter's overhead, or else the longest.
int choose_row_axis(const Shape& extents) {
  for (int axis = static_cast<int>(extents.size()); axis-- > 0;) {
    if (extents[axis] >= 16) return axis;
  }
  return static_cast<int>(std::ranges::max_element(extents) - extents.begin());
}

}  // namespace

void evaluate_map(const Shape& extents, const Expr& value, const Indices& store,
                  const TensorLookup& lookup, const NewTensor& output) {
  if (element_count(extents) == 0) return;
  const Shape space = extents.empty() ? Shape{1} : extents;
  const int row_axis = choose_row_axis(space);
  RowEvaluator evaluator(row_axis, lookup);
  const int result = evaluator.compile(value);
  const auto address = evaluator.compile_address(flatten(store, output.tensor.shape()));

  Shape point(space.size(), 0);
  for (int carry = 0; carry >= 0;) {
    const size_t length = std::min(kMaxRowLength, space[row_axis] - point[row_axis]);
    evaluator.set_row(point[row_axis], length);
    const Row row = evaluator.evaluate(result);
    visit_type(output.tensor.type(), [&]<class T>(T) {
      evaluator.for_each_position(
          address, length, [&](size_t i, int64_t at) { output.as<T>()[at] = narrow<T>(row[i]); });
    });
    for (carry = static_cast<int>(space.size()) - 1; carry >= 0; --carry) {
      point[carry] += carry == row_axis ? kMaxRowLength : 1;
      if (point[carry] >= space[carry]) point[carry] = 0;
      evaluator.set(carry, point[carry]);
      if (point[carry] != 0) break;
    }
  }
}

Tensor tabulate(DataType type, const Shape& shape, const Expr& value, const TensorLookup& lookup) {
  const NewTensor result = allocate(type, shape);
  evaluate_map(shape, value, variables_for(shape), lookup, result);
  return result.tensor;
}

Expr element_of(const Tensor& tensor, int64_t position) {
  return visit_type(tensor.type(), [&]<class T>(T) {
    return literal(tensor.type(), read<T>(tensor.bytes().data(), position));
  });
}

}  // namespace ocellus
