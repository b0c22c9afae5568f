#include "graph/interpreter/vector/strip_builder.h"

#include <algorithm>

namespace ocellus {

StripBuilder::StripBuilder(Environment& environment, const Simd& simd, const Tiling& tiling)
    : environment_(environment), simd_(simd), program_{tiling} {
  program_.loops.push_back({.column = tiling.column});
  program_.accesses.emplace_back();
}

Form StripBuilder::form_of(Variables free) const {
  free &= ~bit(kNoAxis);
  return static_cast<Form>(((free & bit(program_.tiling.row)) != 0 ? kByRow : 0) |
                           ((free & bit(program_.loops[open_].column)) != 0 ? kByColumn : 0));
}

Variables StripBuilder::sides() const {
  return (bit(program_.tiling.row) | bit(program_.loops[open_].column)) & ~bit(kNoAxis);
}

int StripBuilder::loop_for(Variables free) const {
  int loop = open_;
  while (loop != 0 && (free & bit(program_.loops[loop].variable)) == 0) loop = parents_[loop];
  return loop;
}

Slot StripBuilder::add(Instruction instruction, Variables free) {
  for (const Slot operand : instruction.operands) {
    if (operand != kNoSlot) instruction.triggers |= facts_[operand].triggers;
  }
  instruction.form = form_of(free);
  instruction.result = static_cast<Slot>(facts_.size());
  facts_.push_back({free, instruction.triggers, instruction.is_wide});
  program_.strips.emplace_back();
  return program_.loops[loop_for(free)].instructions.emplace_back(instruction).result;
}

Slot StripBuilder::uniform(const Expr& value) {
  facts_.push_back({.is_wide = has_wide_lanes(*value)});
  program_.strips.push_back(environment_.uniform(value));
  return static_cast<Slot>(facts_.size() - 1);
}

Slot StripBuilder::count(int variable) {
  return add(
      {.kind = Instruction::Kind::Count, .triggers = kNewBox | bit(variable), .number = variable},
      bit(variable));
}

Slot StripBuilder::lanes(LaneKernel kernel, std::initializer_list<Slot> operands) {
  Variables free = 0;
  for (const Slot operand : operands) free |= facts_[operand].free;
  Instruction instruction{.kernel = kernel};
  for (size_t i = 0; i < 3; ++i)
    instruction.operands[i] = spread(operands.begin()[i < operands.size() ? i : 0], free);
  return add(instruction, free);
}

Slot StripBuilder::scalars(const Expr& node, const std::vector<Slot>& operands) {
  Instruction instruction{.kind = Instruction::Kind::Scalars,
                          .is_wide = true,
                          .node = &*program_.nodes.emplace_back(node)};
  Variables free = 0;
  for (const Slot operand : operands) free |= facts_[operand].free;
  for (size_t i = 0; i < operands.size(); ++i)
    instruction.operands[i] = spread(widen(operands[i], node.operand(i)->type), free);
  const Slot result = add(instruction, free);
  return has_wide_lanes(*node) ? result : narrow(result, node->type);
}

Slot StripBuilder::widen(Slot slot, DataType type) {
  if (facts_[slot].is_wide) return slot;
  return add({.kind = Instruction::Kind::Widen,
              .is_wide = true,
              .type = type,
              .operands = {slot, kNoSlot, kNoSlot}},
             facts_[slot].free);
}

Slot StripBuilder::narrow(Slot slot, DataType type) {
  if (!facts_[slot].is_wide) return slot;
  return add(
      {.kind = Instruction::Kind::Narrow, .type = type, .operands = {slot, kNoSlot, kNoSlot}},
      facts_[slot].free);
}

Slot StripBuilder::spread(Slot slot, Variables free, bool is_dense) {
  const Facts own = facts_[slot];
  free = own.free | (free & sides());
  const Form source = form_of(own.free);
  if (source == form_of(free) || (source == kUniform && !is_dense)) return slot;
  const auto [entry, is_new] =
      spread_.try_emplace({slot, loop_for(free), form_of(free), is_dense}, kNoSlot);
  if (is_new) {
    entry->second = add({.kind = Instruction::Kind::Spread,
                         .source = source,
                         .is_wide = own.is_wide,
                         .triggers = kNewTileShape,
                         .operands = {slot, kNoSlot, kNoSlot},
                         .number = is_dense ? 1 : 0},
                        free);
  }
  return entry->second;
}

int StripBuilder::add_access(TensorId tensor, DataType type, const Address& address,
                             const std::array<Slot, 4>& offsets) {
  Access& access = program_.accesses.emplace_back(
      Access{.data = tensor == kTile ? nullptr : &environment_.tensor(tensor).data,
             .fills_lanes = size_of(type) >= 4,
             .mover = simd_.mover(type),
             .first_stride = program_.stride_count,
             .offsets = offsets});
  for (const auto& [variable, stride] : address.strides)
    access.terms.push_back({variable, tensor == kTile ? nullptr : environment_.extent(stride)});
  program_.stride_count += access.terms.size();
  return static_cast<int>(program_.accesses.size() - 1);
}

Slot StripBuilder::load(TensorId tensor, DataType type, const Address& address,
                        std::array<Slot, 4> offsets) {
  Instruction instruction{.kind = Instruction::Kind::Load,
                          .is_wide = size_of(type) == 8,
                          .number = add_access(tensor, type, address, offsets)};
  if (tensor != kTile && address.picks_from_row(~Variables{0})) {
    const Environment::Place& place = environment_.tensor(tensor);
    Extent end = 1;
    for (size_t axis = 0; axis < place.shape.size(); ++axis)
      end = end + (place.shape[axis] - 1) * place.strides[axis];
    program_.accesses.back().end = environment_.extent(end);
  }
  Variables free = 0;
  for (const auto& [variable, stride] : address.strides) free |= bit(variable);
  free &= ~bit(Address::kOne);
  for (const Slot offset : offsets) free |= offset != kNoSlot ? facts_[offset].free : 0;
  instruction.triggers |= free;
  return add(instruction, free);
}

void StripBuilder::store(TensorId tensor, DataType type, const Address& address,
                         std::array<Slot, 4> offsets, Slot value) {
  add_access(tensor, type, address, offsets);
  program_.accesses[0] = std::move(program_.accesses.back());
  program_.accesses.pop_back();
  // Other threads may be writing the output's elements beside those that are loaded.
  for (Access& access : program_.accesses) {
    if (access.data == program_.accesses[0].data) access.end = nullptr;
  }
  add({.kind = Instruction::Kind::Store,
       .triggers = ~Variables{0},
       .operands = {spread(value, sides(), /*is_dense=*/true), kNoSlot, kNoSlot}},
      sides());
}

void StripBuilder::begin_loop(int variable, bool runs_along) {
  program_.loops.push_back(
      {.column = runs_along ? variable : open_loop().column, .variable = variable});
  parents_.push_back(open_);
  open_ = static_cast<int>(program_.loops.size() - 1);
}

Slot StripBuilder::end_loop(Variables free, DataType type, bool is_wide) {
  const int loop = enter(parents_[open_]);
  program_.loops[loop].parts_buffer = allocate(kFull, is_wide);
  program_.loops[loop].totals_buffer = allocate(form_of(free), true);
  return add({.kind = Instruction::Kind::Reduce,
              .is_wide = is_wide,
              .type = type,
              .triggers = kNewBox | free,
              .number = loop},
             free);
}

int64_t StripBuilder::allocate(Form form, bool is_wide) {
  const int64_t lanes = (form == kUniform ? 0 : kTileLanes) + kLanesInChunk;
  return std::exchange(program_.buffer_bytes, program_.buffer_bytes + lanes * (is_wide ? 8 : 4));
}

StripProgram StripBuilder::finish() && {
  // A strip can give up its buffer if it is made anew for each use, and only kernels of its own
  // loop read it.
  Variables axes = 0;
  for (const int axis : program_.tiling.order) axes |= bit(axis);
  std::vector<const Instruction*> last_reader(facts_.size());
  std::vector<bool> is_held(facts_.size());
  const auto hold = [&](Slot slot) {
    if (slot != kNoSlot) is_held[slot] = true;
  };
  for (const Access& access : program_.accesses) std::ranges::for_each(access.offsets, hold);
  std::vector<const StripLoop*> home(facts_.size());
  for (const StripLoop& loop : program_.loops) {
    for (const Slot slot : {loop.count, loop.term, loop.factor}) hold(slot);
    for (const Instruction& each : loop.instructions) {
      home[each.result] = &loop;
      const bool is_renewed = loop.variable != kNoAxis || (each.triggers & axes) == axes;
      if (!is_renewed || each.is_wide || each.form == kUniform ||
          each.kind == Instruction::Kind::Spread)
        hold(each.result);
      for (const Slot operand : each.operands) {
        if (operand == kNoSlot) continue;
        last_reader[operand] = &each;
        if (each.kind != Instruction::Kind::Lanes || home[operand] != &loop) hold(operand);
      }
    }
  }
  std::vector<int64_t> buffers(facts_.size());
  for (StripLoop& loop : program_.loops) {
    std::vector<int64_t> spare;
    for (Instruction& each : loop.instructions) {
      for (const Slot operand : each.operands) {
        if (operand == kNoSlot || is_held[operand] || last_reader[operand] != &each) continue;
        spare.push_back(buffers[operand]);
        last_reader[operand] = nullptr;
      }
      if (each.kind == Instruction::Kind::Store) continue;
      const bool is_renewed = loop.variable != kNoAxis || (each.triggers & axes) == axes;
      if (is_renewed && !each.is_wide && !spare.empty() && each.kind != Instruction::Kind::Reduce) {
        each.buffer = spare.back();
        spare.pop_back();
      } else {
        each.buffer = allocate(each.form, each.is_wide);
      }
      buffers[each.result] = each.buffer;
    }
  }
  return std::move(program_);
}

}  // namespace ocellus
