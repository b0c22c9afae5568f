// What each tensor depends on, and which ones the host needs.
#include <algorithm>

#include "graph/regions/passes.h"

namespace ocellus {
namespace {

class SourceFinder {
 public:
  explicit SourceFinder(SplitModel& model) : model_(model) {}

  /// What a loop's state depends on comes round to the start of its body, so this repeats.
  void find() {
    for (const Name input : model_.main.parameters) raise(input, Source::Data);
    do {
      has_raised_state_ = false;
      visit(model_.main);
    } while (has_raised_state_);
  }

 private:
  Source of(Name name) const { return name == kNoName ? Source() : model_.tensors[name].source; }

  bool raise(Name name, Source source) {
    if (name == kNoName || of(name) >= source) return false;
    model_.tensors[name].source = source;
    return true;
  }

  void visit(const Body& body) {
    for (const Statement& statement : body.statements) {
      switch (statement.kind) {
        case Statement::Kind::If: visit_if(statement); break;
        case Statement::Kind::Loop: visit_loop(statement); break;
        default: visit_node(statement);
      }
    }
  }

  void visit_node(const Statement& statement) {
    Source source = statement.op->is_random ? Source::Data : Source::Shapes;
    for (size_t i = 0; i < statement.inputs.size(); ++i) {
      if (!statement.reads_only_shape_of(i)) source = std::max(source, of(statement.inputs[i]));
    }
    for (const Name output : statement.outputs) raise(output, source);
  }

  void visit_if(const Statement& branch) {
    for (const Body& body : branch.bodies) {
      visit(body);
      for (size_t i = 0; i < branch.outputs.size(); ++i)
        raise(branch.outputs[i],
              std::max({Source::Control, of(branch.inputs[0]), of(body.results[i])}));
    }
  }

  void visit_loop(const Statement& loop) {
    const Body& body = loop.bodies[0];
    for (size_t i = 0; i < body.parameters.size(); ++i)
      raise(body.parameters[i],
            std::max(Source::Control, of(i < kLoopInputs ? kNoName : loop.inputs[i])));
    visit(body);
    const Source course =
        std::max({Source::Control, of(loop.inputs[0]), of(loop.inputs[1]), of(body.results[0])});
    for (size_t i = 0; i < loop.outputs.size(); ++i) {
      raise(loop.outputs[i], std::max(course, of(body.results[1 + i])));
      if (i >= body.state_count()) continue;
      const Name state = body.parameters[kLoopInputs + i];
      if (raise(state, of(body.results[1 + i]))) has_raised_state_ = true;
      raise(loop.outputs[i], of(state));
    }
  }

  SplitModel& model_;
  bool has_raised_state_ = false;
};

void mark_host_uses(std::vector<TensorFacts>& tensors, const Body& body);

void mark_for_node(std::vector<TensorFacts>& tensors, const Statement& statement) {
  for (const Name input : statement.host_inputs()) {
    tensors[input].host_use = HostUse::Always;
    tensors[input].is_read_back = true;
  }
  // Given an iteration's number, the host follows the arithmetic on it, and need not wait for that.
  const auto leads_to_shape = [&](Name name) {
    return name != kNoName && tensors[name].source == Source::Control &&
           tensors[name].host_use != HostUse::Never;
  };
  if (std::ranges::none_of(statement.outputs, leads_to_shape)) return;
  for (const Name input : statement.inputs) {
    if (input != kNoName && tensors[input].source == Source::Control)
      tensors[input].host_use = std::max(tensors[input].host_use, HostUse::IfSizes);
  }
}

void mark_for_if(std::vector<TensorFacts>& tensors, const Statement& branch) {
  tensors[branch.inputs[0]].is_read_back = true;
  for (const Body& body : branch.bodies) {
    for (size_t i = 0; i < branch.outputs.size(); ++i) {
      if (tensors[branch.outputs[i]].is_read_back) tensors[body.results[i]].is_read_back = true;
    }
    mark_host_uses(tensors, body);
  }
}

void mark_for_loop(std::vector<TensorFacts>& tensors, const Statement& loop) {
  const Body& body = loop.bodies[0];
  for (const Name name : {loop.inputs[0], loop.inputs[1], body.results[0]})
    tensors[name].is_read_back = true;
  mark_host_uses(tensors, body);
  for (size_t i = 0; i < body.state_count(); ++i) {
    if (!tensors[body.parameters[kLoopInputs + i]].is_read_back) continue;
    tensors[loop.inputs[kLoopInputs + i]].is_read_back = true;
    tensors[body.results[1 + i]].is_read_back = true;
  }
}

void mark_host_uses(std::vector<TensorFacts>& tensors, const Body& body) {
  for (size_t position = body.statements.size(); position-- > 0;) {
    const Statement& statement = body.statements[position];
    switch (statement.kind) {
      case Statement::Kind::If: mark_for_if(tensors, statement); break;
      case Statement::Kind::Loop: mark_for_loop(tensors, statement); break;
      default: mark_for_node(tensors, statement);
    }
  }
}

}  // namespace

void find_sources(SplitModel& model) { SourceFinder(model).find(); }

void find_host_uses(SplitModel& model) { mark_host_uses(model.tensors, model.main); }

}  // namespace ocellus
