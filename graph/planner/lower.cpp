#include "graph/planner/lower.h"

#include <algorithm>

#include "graph/ops/lowering.h"
#include "graph/planner/host_values.h"

namespace ocellus {
namespace {

/// Bounds the unrolling of loops.
constexpr size_t kMaxTensors = 400'000;

/// Unwinds a lowering that cannot go on until a run has given the first of these tensors.
struct StageEnd {
  std::vector<TensorId> outputs;
};

class GraphLowering : public Surroundings {
 public:
  GraphLowering(const Graph& graph, const std::vector<Tensor>& revealed)
      : graph_(graph), revealed_(revealed) {}

  Lowered run(const std::vector<Shape>& shapes) && {
    std::vector<Value> inputs;
    for (size_t i = 0; i < shapes.size(); ++i) {
      program_.inputs.push_back(program_.add_tensor(graph_.inputs[i].type, shapes[i], Role::Input));
      inputs.push_back({program_.inputs.back(), graph_.inputs[i].type, shapes[i]});
    }
    try {
      for (const Value& output : lower_body(graph_, inputs)) add_output(output);
    } catch (const StageEnd& end) {
      result_.complete = false;
      // The inputs are the first tensors.
      if (end.outputs[0] < std::ssize(shapes)) result_.wanted_input = end.outputs[0];
      for (const TensorId id : end.outputs)
        add_output({id, program_.tensors[id].type, program_.tensors[id].shape});
    }
    std::erase_if(program_.primitives, [&](const Primitive& primitive) {
      return program_.tensors[primitive.output].role == Role::Input;
    });
    return std::move(result_);
  }

  Program& program() override { return program_; }

  Tensor known(const Value& value, const std::vector<Value>& still_needed) override {
    if (const Tensor* elements = host_.find(value.id)) return *elements;
    // Earlier stages are lowered again each time, and so end at the same places with the same
    // tensors.
    std::vector<TensorId> outputs = {value.id};
    if (value.id >= std::ssize(graph_.inputs)) {
      for (const TensorId id : live_tensors(still_needed)) outputs.push_back(id);
    }
    if (stage_ == revealed_.size()) throw StageEnd{outputs};
    for (size_t output = 0; output < outputs.size(); ++output) {
      TensorSlot& slot = program_.tensors[outputs[output]];
      if (slot.role == Role::Input) continue;
      slot.role = Role::Input;
      program_.inputs.push_back(outputs[output]);
      result_.handovers.push_back({stage_, output});
    }
    host_.reveal(value.id, revealed_[stage_]);
    return revealed_[stage_++];
  }

  std::vector<Value> lower_body(const Graph& body, const std::vector<Value>& inputs) override {
    scopes_.push_back({&body});
    for (size_t i = 0; i < inputs.size(); ++i)
      scopes_.back().values[body.inputs[i].name] = inputs[i];
    for (const auto& [name, tensor] : body.constants) {
      scopes_.back().values[name] = {program_.add_constant(tensor), tensor.type(), tensor.shape()};
    }
    for (const Node& node : body.nodes) {
      in_context(node.describe(), [&] { lower_node(node); });
      ++scopes_.back().position;
    }
    std::vector<Value> outputs;
    for (const TensorInfo& output : body.outputs) outputs.push_back(look_up(output.name));
    scopes_.pop_back();
    if (program_.tensors.size() > kMaxTensors) {
      fail(ErrorCode::Unsupported,
           "with its loops unrolled the model passes the limit of {} tensors", kMaxTensors);
    }
    return outputs;
  }

 private:
  struct Scope {
    const Graph* graph;
    int position = 0;  ///< Of the node being lowered.
    std::unordered_map<std::string, Value> values;
  };

  const Value* find(const std::string& name) const {
    for (size_t depth = scopes_.size(); depth-- > 0;) {
      const auto found = scopes_[depth].values.find(name);
      if (found != scopes_[depth].values.end()) return &found->second;
    }
    return nullptr;
  }

  Value look_up(const std::string& name) const {
    const Value* value = find(name);
    if (value == nullptr) fail(ErrorCode::InvalidModel, "tensor '{}' is not defined", name);
    return *value;
  }

  void lower_node(const Node& node) {
    std::vector<Operand> inputs;
    for (const std::string& name : node.inputs)
      inputs.push_back(name.empty() ? Operand() : look_up(name));
    Lowering op(*this, node, scopes_[0].position, std::move(inputs));
    operators().at(node.op).lower(op);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      const Operand& output = op.outputs()[i];
      if (!output) fail(ErrorCode::Unsupported, "output '{}' is not supported", node.outputs[i]);
      scopes_.back().values[node.outputs[i]] = *output;
    }
  }

  /// What has been computed from the inputs in this stage, and is needed later.
  std::set<TensorId> live_tensors(const std::vector<Value>& still_needed) {
    std::set<TensorId> live;
    for (const Value& value : still_needed) live.insert(value.id);
    const auto note = [&](const std::string& name) {
      if (const Value* value = find(name)) live.insert(value->id);
    };
    for (const Scope& scope : scopes_) {
      for (const Node& node : std::span(scope.graph->nodes).subspan(scope.position)) {
        std::ranges::for_each(node.needed_names(), note);
      }
      for (const TensorInfo& output : scope.graph->outputs) note(output.name);
    }
    std::erase_if(live, [&](TensorId id) {
      return program_.tensors[id].role != Role::Intermediate || !host_.needs_run(id);
    });
    return live;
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

  const Graph& graph_;
  const std::vector<Tensor>& revealed_;
  size_t stage_ = 0;
  Lowered result_;
  Program& program_ = result_.program;
  HostValues host_{program_};
  std::vector<Scope> scopes_;
};

}  // namespace

Lowered lower(const Graph& graph, const std::vector<Shape>& input_shapes,
              const std::vector<Tensor>& revealed) {
  return GraphLowering(graph, revealed).run(input_shapes);
}

}  // namespace ocellus
