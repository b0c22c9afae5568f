#include "graph/interpreter/vector/environment.h"

#include <algorithm>
#include <bit>

#include "graph/primitives/index_math.h"

namespace ocellus {

int64_t Address::stride_of(int variable) const {
  int64_t sum = 0;
  for (const auto& [own, stride] : strides) sum += own == variable ? stride.present() : 0;
  return sum;
}

bool Address::picks_from_row(Variables variables) const {
  const auto skips = [&](const auto& each) {
    return each.first != kOne && (variables & bit(each.first)) != 0 && each.second.is(2);
  };
  const auto computes = [&](const auto& each) {
    return (variables & each.first->free) != 0 && each.second == 1;
  };
  return std::ranges::any_of(strides, skips) || std::ranges::any_of(others, computes);
}

Environment::Place& Environment::add_tensor(TensorId id, const TensorSlot& slot) {
  // Nothing writes to a constant.
  auto* data = slot.data ? const_cast<std::byte*>(slot.data->bytes().data()) : nullptr;
  return tensors_[id] = {slot.type, slot.shape, slot.strides, slot.data, data};
}

Address Environment::address_of(TensorId id, const Indices& indices) const {
  Address address;
  const auto add = [&](const Expr& atom, int64_t coefficient) {
    if (!atom->varies)
      return void(address.strides.emplace_back(Address::kOne, Extent(atom * coefficient)));
    const Scaled scaled(atom);
    if (scaled.base->op != Op::Variable)
      return void(address.others.emplace_back(atom, coefficient));
    Extent stride = coefficient;
    for (const Expr& size : scaled.sizes) stride *= Extent(size);
    address.strides.emplace_back(scaled.base->id, stride);
  };
  const Expr position = offset_of(indices, tensor(id).strides);
  if (position->op != Op::Sum && position->op != Op::Literal) add(position, 1);
  for (size_t i = 0; i < position->coefficients.size(); ++i)
    add(position.operand(i), position->coefficients[i]);
  if ((position->op == Op::Sum || position->op == Op::Literal) && position->integer != 0)
    address.strides.emplace_back(Address::kOne, position->integer);
  return address;
}

Environment::Number& Environment::number_for(const Expr& value) {
  if (value->op != Op::Literal) return sizes_[formulas_.add(value)];
  Scalar bits = value->scalar();
  if (value->type == DataType::F32)
    bits = {std::bit_cast<std::int32_t>(static_cast<float>(value->real))};
  Number& number = literals_[std::bit_cast<int64_t>(bits)];
  number.set(bits);
  return number;
}

RunExtent Environment::extent(const Extent& extent) {
  Number& number = number_for(index(extent));
  number.set({extent.present()});
  return &number.wide.integer;
}

Strip Environment::uniform(const Expr& value) {
  const Number& number = number_for(value);
  return {has_wide_lanes(*value) ? static_cast<const void*>(&number.wide) : number.lanes.data(), 0};
}

void Environment::set_sizes(std::span<const Scalar> values) {
  for (auto& [formula, number] : sizes_) number.set(values[formula]);
}

}  // namespace ocellus
