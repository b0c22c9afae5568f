#include "graph/lower/cuts.h"

#include <algorithm>
#include <set>

namespace ocellus {

Extent Cuts::next_argument(int64_t present) {
  return program_.sizes ? program_.sizes->argument(arguments_++) : Extent(present);
}

Value Cuts::as_stored(TensorId id) const {
  return {id, program_.tensors[id].type, program_.tensors[id].shape};
}

void Cuts::add_computed(const CutPoint& point, bool takes_inputs, std::vector<Value>& outputs) {
  std::set<TensorId> seen;
  for (const TensorId id : point.live) {
    if (!seen.insert(id).second) continue;
    const bool is_taken =
        id < input_count_ ? takes_inputs && !boundary_.resident_inputs.contains(id)
                          : program_.tensors[id].role == Role::Intermediate && host_.needs_run(id);
    if (is_taken) outputs.push_back(as_stored(id));
  }
}

bool Cuts::has_passed(const CutPoint& point, LoopPoint kind, const std::vector<Value>& outputs) {
  HashBuilder hash;
  hash.add(point.path, kind);
  for (const Value& output : outputs) hash.add(output.type, output.rank());
  for (const TensorId id : point.live)
    hash.add(std::ranges::find(outputs, id, &Value::id) - outputs.begin());
  if (passed_ == expected_.size()) {
    boundary_.cut = hash.finish();
    return false;
  }
  if (expected_[passed_++] != hash.finish()) throw CutsDiffer();
  return true;
}

void Cuts::check_none_is_left() const {
  if (passed_ < expected_.size()) throw CutsDiffer();
}

void Cuts::end_segment(const std::vector<Value>& outputs, size_t collections) {
  boundary_.complete = false;
  for (const Value& value : slice(outputs, 1, outputs.size() - collections))
    boundary_.carried.emplace_back(value.type, present(value.shape));
  throw SegmentEnd{outputs};
}

void Cuts::take_over(TensorId id, Handover from) {
  program_.tensors[id].role = Role::Input;
  program_.inputs.push_back(id);
  boundary_.handovers.push_back(from);
}

Value Cuts::new_input(DataType type, const Extents& shape, Handover from) {
  const TensorId id = program_.add_tensor(type, shape);
  take_over(id, from);
  return as_stored(id);
}

void Cuts::reveal(const Value& value, const CutPoint& point) {
  std::vector<Value> outputs = {as_stored(value.id)};
  const bool is_given = value.id < input_count_;
  if (!is_given) add_computed(point, /*takes_inputs=*/false, outputs);
  if (!has_passed(point, LoopPoint::None, outputs)) {
    if (is_given) boundary_.wanted_input = value.id;
    end_segment(outputs);
  }
  for (size_t output = 0; output < outputs.size(); ++output) {
    const TensorId id = outputs[output].id;
    if (program_.tensors[id].role != Role::Input) take_over(id, {position_, output});
  }
  const Tensor& data = revealed_[position_++];
  pin(value.shape);
  Extents numbers;
  if (program_.sizes && holds_sizes(data)) {
    for (const int64_t number : to_integers(data)) numbers.push_back(next_argument(number));
  }
  host_.reveal(value.id, data, numbers);
}

LoopPhase Cuts::enter_loop(const Value& goes_on, const std::vector<Value>& state,
                           const CutPoint& point) {
  std::vector<Value> outputs = {goes_on};
  for (const Value& value : state)
    outputs.push_back({value.id, value_type(value.type), value.shape});
  add_computed(point, /*takes_inputs=*/true, outputs);
  if (!has_passed(point, LoopPoint::Entry, outputs)) {
    boundary_.loop = LoopPoint::Entry;
    boundary_.loop_state = state.size();
    end_segment(outputs);
  }
  const size_t entry = position_;
  for (size_t output = 1 + state.size(); output < outputs.size(); ++output) {
    const TensorId id = outputs[output].id;
    if (id < input_count_) {
      boundary_.resident_inputs[id] = {entry, output};
    } else {
      take_over(id, {entry, output});
    }
  }

  const LoopStatus status = LoopStatus::read(revealed_, position_);
  LoopPhase phase{status.is_running, new_input(DataType::I64, {}, {entry, 0})};
  for (size_t i = 0; i < status.values.size(); ++i) {
    const auto& [type, told] = status.values[i];
    Extents shape;
    for (const int64_t extent : told) {
      const Extent argument = next_argument(extent);
      shape.push_back(argument == LoopStatus::kUnchanged ? state[i].shape[shape.size()] : argument);
    }
    if (i < state.size()) {
      phase.state.push_back(new_input(type, shape, {entry, 1 + i}));
      phase.state.back().type = state[i].type;
    } else {
      phase.collected.push_back(new_input(type, shape, {entry, outputs.size() + i - state.size()}));
    }
  }
  return phase;
}

void Cuts::end_trips(const Value& progress, const std::vector<Value>& state,
                     const std::vector<Value>& collected) {
  std::vector<Value> outputs = {progress};
  for (const Value& value : state)
    outputs.push_back({value.id, value_type(value.type), value.shape});
  boundary_.loop = LoopPoint::EndOfTrips;
  boundary_.loop_state = state.size();
  boundary_.loop_collections = collected.size();
  end_segment(concatenate(outputs, collected), collected.size());
}

}  // namespace ocellus
