#include "graph/lower/lower.h"

#include <algorithm>
#include <utility>

#include "graph/base/log.h"
#include "graph/lower/rows.h"
#include "graph/lower/scopes.h"
#include "graph/lower/status_word.h"
#include "graph/ops/quantised/types.h"

namespace ocellus {
namespace {

/// Bounds the unrolling of loops.
constexpr size_t kMaxTensors = 400'000;

/// Unwinds without_cuts.
struct NeedsCut {};

class GraphLowering : public Surroundings {
 public:
  /// Without `sizes` every shape is fixed.
  GraphLowering(const Graph& graph, const SegmentKey& key, std::shared_ptr<Sizes> sizes,
                bool unrolls = false, bool checks_values = true)
      : graph_(graph),
        unrolls_(unrolls),
        checks_values_(checks_values),
        cuts_(program_, boundary_, host_, key, graph.inputs.size()) {
    program_.sizes = std::move(sizes);
  }

  Lowered run(const std::vector<Shape>& shapes) && {
    std::vector<Value> inputs;
    for (size_t i = 0; i < shapes.size(); ++i) {
      Extents shape = shapes[i];
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (is_open(graph_.inputs[i], axis)) shape[axis] = cuts_.next_argument(shapes[i][axis]);
      }
      program_.inputs.push_back(program_.add_tensor(graph_.inputs[i].type, shape, Role::Input));
      inputs.push_back({program_.inputs.back(), graph_.inputs[i].type, shape});
    }
    try {
      const std::vector<Value> outputs = lower_body(graph_, inputs);
      for (const Value& output : outputs) add_output(output);
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (const auto count = program_.tensors[outputs[i].id].count)
          boundary_.counts[i] = expose_count(*count);
      }
    } catch (const SegmentEnd& end) {
      for (const Value& output : end.outputs) add_output(output);
    }
    cuts_.check_none_is_left();
    if (const auto status = add_status_word(*this, host_, checks_)) {
      add_output(status->first);
      boundary_.statuses = {status->second};
    }
    if (random_state_) program_.inputs.push_back(*random_state_);
    boundary_.takes_random_state = random_state_.has_value();
    std::erase_if(program_.primitives, [&](const Primitive& primitive) {
      return program_.tensors[primitive.output].role == Role::Input;
    });
    return std::move(result_);
  }

  Program& program() override { return program_; }

  Tensor known(const Value& value, const std::vector<Value>& still_needed) override {
    learn(value, still_needed);
    return host_.elements(value.id);
  }

  Extents known_sizes(const Value& value, const std::vector<Value>& still_needed) override {
    learn(value, still_needed);
    return host_.sizes(value.id);
  }

  Indices known_formulas(const Value& value) override {
    learn(value, {});
    return host_.formulas(value.id);
  }

  /// Cuts the model here, unless the host can compute the value.
  void learn(const Value& value, const std::vector<Value>& still_needed) {
    settle_samples();
    if (program_.tensors[value.id].sample_depth) {
      fail(ErrorCode::Unsupported,
           "a shape depends on data, in a model that is run on each sample");
    }
    if (!host_.needs_run(value.id)) return;
    if (refuses_cuts_) throw NeedsCut{};
    cuts_.reveal(value, scopes_.cut_point(program_, still_needed));
  }

  bool is_known(const Value& value) override {
    settle_samples();
    return !program_.tensors[value.id].sample_depth && !host_.needs_run(value.id);
  }

  std::optional<Tensor> cheap_constant(const Value& value) override {
    return is_known(value) ? host_.cheap_constant(value.id) : std::nullopt;
  }

  size_t cuts() const override { return cuts_.passed(); }

  bool has_fixed_sizes() const override {
    return cuts_.passed() == 0 && std::ranges::all_of(graph_.inputs, [](const TensorInfo& input) {
             return fixed_shape(input).has_value();
           });
  }

  bool unrolls_loops() const override {
    return has_samples_ || (unrolls_ && program_.tensors.size() < kMaxTensors / 2);
  }

  bool try_without_cuts(const std::function<bool()>& lower) override {
    const int64_t draws = draws_;
    const bool succeeds = without_cuts(lower);
    if (!succeeds) draws_ = draws;
    return succeeds;
  }

  LoopPhase enter_loop(const Value& goes_on, const std::vector<Value>& state,
                       const std::vector<Value>& still_needed) override {
    if (refuses_cuts_) throw NeedsCut{};
    if (has_samples_)
      fail(ErrorCode::Unsupported, "it has too many trips for a model that is run on each sample");
    return cuts_.enter_loop(goes_on, state, scopes_.cut_point(program_, still_needed));
  }

  void end_trips(const Value& progress, const std::vector<Value>& state,
                 const std::vector<Value>& collected) override {
    cuts_.end_trips(progress, state, collected);
  }

  void add_check(const Check& check) override {
    if (checks_values_) checks_.push_back({check, scopes_.fault(check.cause), speculation_});
  }

  void speculate(const Value& counts, const std::function<void()>& lower) override {
    const size_t first = program_.tensors.size();
    speculation_ = counts;
    lower();
    speculation_.reset();
    for (TensorSlot& slot : std::span(program_.tensors).subspan(first)) slot.is_speculative = true;
  }

  Value random_state() override {
    if (has_samples_)
      fail(ErrorCode::Unsupported, "it cannot be part of a model that is run on each sample");
    if (!random_state_) random_state_ = program_.add_tensor(DataType::U32, {4}, Role::Input);
    return {*random_state_, DataType::U32, {4}};
  }

  int64_t next_draw() override { return draws_++; }

  std::vector<Value> lower_body(const Graph& body, const std::vector<Value>& inputs) override {
    settle_samples();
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
    for (const TensorInfo& output : body.outputs) outputs.push_back(scopes_.look_up(output.name));
    for (Value& output : outputs) {
      // Loops join the results of their trips, and know nothing of counts.
      if (scopes_.size() > 1 && is_list(output)) output = exact_rows(output);
    }
    scopes_.pop_back();
    if (program_.tensors.size() > kMaxTensors) {
      fail(ErrorCode::Unsupported,
           "with its loops unrolled the model passes the limit of {} tensors", kMaxTensors);
    }
    return outputs;
  }

 private:
  using Operands = std::vector<Operand>;

  void settle_samples() {
    if (has_samples_) add_sample_axes(program_, settled_);
    settled_ = program_.primitives.size();
  }

  bool is_list(const Operand& value) const {
    return value && program_.tensors[value->id].count && !program_.tensors[value->id].sample_depth;
  }

  /// The live rows alone. Learning how many there are cuts the plan.
  Value exact_rows(const Value& list) {
    const Value count{*program_.tensors[list.id].count, DataType::I32, {}};
    const Extent rows = known_sizes(count, {})[0];
    Value exact = Lowering(*this, Node(), scopes_[0].position, {})
                      .map(list.type, with(list.shape, 0, rows), list);
    settled_ = program_.primitives.size();
    return exact;
  }

  /// What `lower` gives, or false if it would cut the model.
  bool without_cuts(const std::function<bool()>& lower) {
    const size_t depth = scopes_.size();
    const size_t checks = checks_.size();
    const bool refused = std::exchange(refuses_cuts_, true);
    bool succeeds = false;
    try {
      succeeds = lower();
    } catch (const NeedsCut&) {
      scopes_.resize(depth);
    }
    refuses_cuts_ = refused;
    if (!succeeds) checks_.resize(checks);
    return succeeds;
  }

  /// Lowers a node for the capacity of its lists. Nothing if that would give another result.
  std::optional<Operands> try_at_capacity(const Node& node, const Operands& inputs) {
    const size_t first = program_.primitives.size();
    Lowering op(*this, node, scopes_[0].position, inputs);
    const bool follows = without_cuts([&] {
      try {
        operators().at(node.op).lower(op);
        return follow_counts(program_, first) &&
               std::ranges::all_of(op.outputs(),
                                   [&](const Operand& y) { return !y || is_list(y); });
      } catch (const Error&) {
        // If the capacity is not at fault, the error comes again.
        return false;
      }
    });
    settled_ = program_.primitives.size();
    return follows ? std::optional(op.outputs()) : std::nullopt;
  }

  Operands lower_operator(const Node& node, Operands inputs) {
    const Operator& definition = operators().at(node.op);
    const auto is_sample = [&](const Operand& x) {
      return x && program_.tensors[x->id].sample_depth;
    };
    const bool takes_samples = std::ranges::any_of(inputs, is_sample);
    const bool takes_list =
        std::ranges::any_of(inputs, [&](const Operand& x) { return is_list(x); });
    if ((takes_samples || takes_list) && definition.lower_rows) {
      Lowering op(*this, node, scopes_[0].position, inputs);
      if (definition.lower_rows(op)) {
        settled_ = program_.primitives.size();
        return op.outputs();
      }
    }
    if (takes_list) {
      const bool has_body = std::ranges::any_of(node.attributes, [](const auto& entry) {
        return std::holds_alternative<std::shared_ptr<const Graph>>(entry.second);
      });
      if (!takes_samples && !has_body) {
        if (auto outputs = try_at_capacity(node, inputs)) return *outputs;
      }
      log_info(node.describe() + " mixes the rows of a list, so its count is read back");
      // Every count is learnt first, so that no cut parts these copies from their reader.
      for (const Operand& input : inputs) {
        if (is_list(input)) exact_rows(*input);
      }
      for (Operand& input : inputs) {
        if (is_list(input)) input = exact_rows(*input);
      }
    }
    Lowering op(*this, node, scopes_[0].position, std::move(inputs));
    definition.lower(op);
    settle_samples();
    return op.outputs();
  }

  /// Each NonZero cuts the model, and exporters write one for every use of a mask.
  Operands lower_unless_repeated(const Node& node, const Operands& inputs) {
    if (node.op != "NonZero" || !inputs[0] || node.outputs[0].empty())
      return lower_operator(node, inputs);
    if (!non_zeros_.contains(inputs[0]->id))
      non_zeros_.emplace(inputs[0]->id, lower_operator(node, inputs));
    return non_zeros_.at(inputs[0]->id);
  }

  void lower_node(const Node& node) {
    if (program_.sizes) program_.sizes->set_origin(node.describe());
    Operands inputs;
    for (const std::string& name : node.inputs)
      inputs.push_back(name.empty() ? Operand() : scopes_.look_up(name));
    const size_t first_check = checks_.size();
    const Operands outputs = lower_unless_repeated(node, inputs);
    for (NodeCheck& check : std::span(checks_).subspan(first_check)) check.belongs_to(outputs);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      const Operand& output = outputs[i];
      if (!output) fail(ErrorCode::Unsupported, "output '{}' is not supported", node.outputs[i]);
      Value& named = scopes_.back().values[node.outputs[i]] = *output;
      inherit_quantisation(named, inputs,
                           [&] { return scopes_.back().count_readers(node.outputs[i]); });
      has_samples_ = has_samples_ || program_.tensors[output->id].sample_depth;
    }
  }

  /// Always a copy, which later passes remove where they can. That covers an output that is also an
  /// input, a constant or another output.
  void add_output(const Value& value) {
    const TensorSlot from = program_.tensors[value.id];
    const TensorId output = program_.add_tensor(value.type, from.shape, Role::Output);
    program_.tensors[output].count = from.count;
    program_.outputs.push_back(output);
    if (element_count(from.shape) == 0) return;
    const Indices at = variables_for(from.shape);
    program_.primitives.push_back({Map{}, output, from.shape, at, load(value.id, value.type, at)});
  }

  /// Makes an output of a count, and gives its position.
  size_t expose_count(TensorId count) {
    const auto [entry, is_new] = exposed_.try_emplace(count, program_.outputs.size());
    if (is_new) add_output({count, DataType::I32, {}});
    return entry->second;
  }

  const Graph& graph_;
  bool unrolls_;
  bool checks_values_;
  Lowered result_;
  Program& program_ = result_.program;
  Boundary& boundary_ = result_.boundary;
  HostValues host_{program_};
  Cuts cuts_;
  Scopes scopes_;
  bool refuses_cuts_ = false;
  bool has_samples_ = false;
  size_t settled_ = 0;  ///< The primitives before this have their samples' axis, if they need one.
  std::map<TensorId, size_t> exposed_;
  std::optional<TensorId> random_state_;
  int64_t draws_ = 0;
  std::map<TensorId, Operands> non_zeros_;
  std::vector<NodeCheck> checks_;
  std::optional<Value> speculation_;
};

}  // namespace

Lowered lower(const Graph& graph, const std::vector<Shape>& input_shapes) {
  return lower_for_these_sizes(graph, {input_shapes});
}

Lowered lower_unrolled(const Graph& graph, const std::vector<Shape>& input_shapes,
                       bool checks_values) {
  return GraphLowering(graph, {}, nullptr, /*unrolls=*/true, checks_values).run(input_shapes);
}

Lowered lower_for_these_sizes(const Graph& graph, const SegmentKey& key) {
  return GraphLowering(graph, key, nullptr).run(key.shapes);
}

Lowered lower_for_any_size(const Graph& graph, const SegmentKey& key) {
  const auto sizes = std::make_shared<Sizes>(arguments_of(graph, key));
  Lowered first = GraphLowering(graph, key, sizes).run(key.shapes);
  const std::shared_ptr<Sizes> wiser = sizes->for_second_pass();
  return wiser ? GraphLowering(graph, key, wiser).run(key.shapes) : std::move(first);
}

}  // namespace ocellus
