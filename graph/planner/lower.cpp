#include "graph/planner/lower.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "graph/ops/lowering.h"
#include "graph/primitives/evaluate.h"

namespace ocellus {
namespace {

/// Unwinds a lowering that cannot go on without the elements of `tensor`.
struct NeedsRun {
  TensorId tensor;
};

class GraphLowering {
 public:
  GraphLowering(const Graph& graph, const std::vector<Shape>& shapes,
                const std::vector<Tensor>& revealed)
      : graph_(graph), revealed_(revealed) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      const TensorInfo& input = graph.inputs[i];
      program_.inputs.push_back(program_.add_tensor(input.type, shapes[i], Role::Input));
      values_[input.name] = {program_.inputs.back(), input.type, shapes[i]};
    }
    for (const auto& [name, tensor] : graph.constants) {
      values_[name] = {program_.add_constant(tensor), tensor.type(), tensor.shape()};
    }
  }

  Lowered run() && {
    try {
      for (int position = 0; position < std::ssize(graph_.nodes); ++position) {
        in_context(graph_.nodes[position].describe(), [&] { lower_node(position); });
      }
    } catch (const NeedsRun& need) {
      const auto input = std::ranges::find(program_.inputs, need.tensor);
      if (input != program_.inputs.end()) return {{}, false, input - program_.inputs.begin()};
      add_output(
          {need.tensor, program_.tensors[need.tensor].type, program_.tensors[need.tensor].shape});
      return {std::move(program_), false};
    }
    for (const TensorInfo& output : graph_.outputs) add_output(values_.at(output.name));
    return {std::move(program_)};
  }

 private:
  void lower_node(int position) {
    const Node& node = graph_.nodes[position];
    std::vector<std::optional<Value>> inputs;
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : std::optional(values_.at(name)));
    }
    Lowering op(program_, node, position, std::move(inputs),
                [&](TensorId id) { return known(id); });
    operators().at(node.op).lower(op);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      const std::optional<Value>& output = op.outputs()[i];
      if (!output) fail(ErrorCode::Unsupported, "output '{}' is not supported", node.outputs[i]);
      values_[node.outputs[i]] = *output;
    }
  }

  /// Always a copy, which later passes remove where they can. That covers an output that is also an
  /// input, a constant or another output.
  void add_output(const Value& value) {
    const TensorId output = program_.add_tensor(value.type, value.shape, Role::Output);
    program_.outputs.push_back(output);
    if (value.size() == 0) return;
    const Indices at = variables_for(value.shape);
    program_.primitives.push_back({Map{}, output, value.shape, at, value(at)});
  }

  const Tensor* find_known(TensorId id) const {
    if (const auto& data = program_.tensors[id].data) return &*data;
    const auto found = known_.find(id);
    return found == known_.end() ? nullptr : &found->second.tensor;
  }

  /// The primitives that compute `wanted` from known tensors; none if it depends on an input.
  std::set<size_t> recipe_for(TensorId wanted) {
    for (; indexed_ < program_.primitives.size(); ++indexed_) {
      writers_[program_.primitives[indexed_].output].push_back(indexed_);
    }
    std::set<size_t> recipe;
    for (std::vector<TensorId> pending = {wanted}; !pending.empty();) {
      const TensorId id = pending.back();
      pending.pop_back();
      if (find_known(id) != nullptr) continue;
      if (program_.tensors[id].role == Role::Input) return {};
      for (const size_t writer : writers_[id]) {
        if (!recipe.insert(writer).second) continue;
        for (const TensorId read : program_.primitives[writer].reads()) pending.push_back(read);
      }
    }
    return recipe;
  }

  Tensor known(TensorId wanted) {
    const TensorLookup lookup = [&](TensorId id) -> const Tensor& { return *find_known(id); };
    for (const size_t step : recipe_for(wanted)) {
      const Primitive& primitive = program_.primitives[step];
      const TensorSlot& slot = program_.tensors[primitive.output];
      evaluate(primitive, lookup,
               known_.try_emplace(primitive.output, allocate(slot.type, slot.shape)).first->second);
    }
    if (find_known(wanted) == nullptr) {
      if (next_revealed_ == revealed_.size()) throw NeedsRun{wanted};
      known_.emplace(wanted, NewTensor{revealed_[next_revealed_++], nullptr});
    }
    return lookup(wanted);
  }

  const Graph& graph_;
  const std::vector<Tensor>& revealed_;
  size_t next_revealed_ = 0;
  Program program_;
  std::unordered_map<std::string, Value> values_;
  std::unordered_map<TensorId, NewTensor> known_;
  std::unordered_map<TensorId, std::vector<size_t>> writers_;
  size_t indexed_ = 0;  ///< How many primitives `writers_` covers.
};

}  // namespace

Lowered lower(const Graph& graph, const std::vector<Shape>& input_shapes,
              const std::vector<Tensor>& revealed) {
  return GraphLowering(graph, input_shapes, revealed).run();
}

}  // namespace ocellus
