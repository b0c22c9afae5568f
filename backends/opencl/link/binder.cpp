#include "backends/opencl/link/binder.h"

#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {

std::optional<int64_t> constant_bytes(const Program& program, const Argument& argument) {
  if (const auto* packed = std::get_if<PackedConstant>(&argument)) return packed->bytes();
  const TensorSlot& slot = program.tensors[std::get<TensorId>(argument)];
  return slot.role == Role::Constant ? std::optional<int64_t>(slot.bytes().fixed()) : std::nullopt;
}

Binder::Binder(const Plan& plan, const GraphDigest& digest, CompiledPlan& result,
               FormulaWriter& formulas)
    : plan_(plan), digest_(digest), result_(result) {
  size_t position = 0;
  for (const TensorId id : plan_memory(plan, result, formulas))
    places_[id] = {Binding::Kind::Pool, position++};
  position = 0;
  for (const std::vector<TensorId>* list : {&plan.program.inputs, &plan.program.outputs}) {
    for (const TensorId id : *list) places_[id] = {Binding::Kind::Port, position++};
  }
}

TensorId Binder::source_for(TensorId constant) {
  const auto [entry, is_new] = sources_.try_emplace(constant, result_.sources.size());
  if (is_new) {
    const Tensor& elements = plan_.program.tensors[constant].data.value();
    result_.sources.push_back({elements, digest_.hash_of(elements)});
  }
  return entry->second;
}

Binding Binder::bind(const Argument& argument, int64_t most_own_bytes) {
  PackedConstant constant;
  if (const auto* id = std::get_if<TensorId>(&argument)) {
    const TensorSlot& slot = plan_.program.tensors[*id];
    if (slot.role != Role::Constant) return places_.at(*id);
    constant = {slot.type, fixed(slot.shape), load(*id, slot.type, variables_for(slot.shape))};
  } else {
    constant = std::get<PackedConstant>(argument);
  }
  constant.value = rewrite(constant.value, [&](const Expr& node) {
    return node->op == Op::Load ? load(source_for(node->id), node->type, node->operands) : node;
  });
  const bool is_own = constant.bytes() <= most_own_bytes;
  std::vector<PackedConstant>& list = is_own ? result_.own_constants : result_.shared_constants;
  const Hash key =
      HashBuilder().add(is_own, constant.type, constant.shape, constant.value->hash).finish();
  const auto [entry, is_new] = constants_.try_emplace(key, list.size());
  if (is_new) list.push_back(std::move(constant));
  return {is_own ? Binding::Kind::OwnConstant : Binding::Kind::SharedConstant, entry->second};
}

}  // namespace ocellus::opencl
