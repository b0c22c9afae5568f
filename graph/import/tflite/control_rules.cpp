// TFLite's branches, loops and variables. Every variable that has a value is passed through a
// branch or a loop, after the operator's own operands.
#include "graph/import/tflite/translator.h"

namespace ocellus::tflite {
namespace {

using Assigned = Translator::Variables;

/// `values`, and then the present value of each of `passed`.
Names with_variables(const Translation& op, Names values, const Assigned& passed) {
  for (const auto& [key, before] : passed) values.push_back(op.translator().variables().at(key));
  return values;
}

/// Makes the last of `values` those of the variables `passed`, and forgets any others.
void take_variables(const Translation& op, const Names& values, Assigned passed) {
  auto next = values.end() - std::ssize(passed);
  for (auto& [key, value] : passed) value = *next++;
  op.translator().variables() = std::move(passed);
}

Names call(Translation& op, int64_t subgraph, const Names& arguments, size_t result_count) {
  Names results = op.translator().call(subgraph, arguments, op.fresh_name("call"), op.graph);
  require(results.size() == result_count, "subgraph {} gives {} outputs, but must give {}",
          subgraph, results.size(), result_count);
  return results;
}

void branch(Translation& op) {
  const auto& options = op.options<If>();
  const std::string condition = op.stored_input(0);
  Names arguments;
  while (arguments.size() + 1 < op.input_count())
    arguments.push_back(op.stored_input(arguments.size() + 1));
  const Assigned passed = op.translator().variables();
  const auto arm = [&](int64_t subgraph) {
    return op.nest(0, [&](const Names&) {
      op.translator().variables() = passed;
      return with_variables(op, call(op, subgraph, arguments, op.output_count()), passed);
    });
  };
  const Attributes arms = {{"then_branch", arm(options.then_graph())},
                           {"else_branch", arm(options.else_graph())}};
  op.translator().variables() = passed;
  if (op.output_count() + passed.size() == 0) return;
  Names results = op.add_many(op.output_count() + passed.size(), "If", {condition}, arms);
  take_variables(op, results, passed);
  results.resize(op.output_count());
  op.set_stored_outputs(results);
}

/// The positions of the operands that the body changes. The others stay outside the loop.
std::vector<size_t> changing_operands(const Translation& op, int64_t body) {
  const Subgraph& subgraph = op.translator().file().subgraph(body);
  const Shape inputs = to_list(subgraph.inputs());
  const Shape outputs = to_list(subgraph.outputs());
  require(inputs.size() == op.input_count() && outputs.size() == inputs.size() &&
              op.output_count() == inputs.size(),
          "it and its body must each have {} inputs and outputs", op.input_count());
  std::vector<size_t> positions;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != outputs[i]) positions.push_back(i);
  }
  return positions;
}

/// The condition is translated twice: before the loop, and at the end of an iteration.
void repeat_while(Translation& op) {
  const auto& options = op.options<While>();
  const std::vector<size_t> changing = changing_operands(op, options.body());
  const Names operands = op.stored_inputs();
  const std::string enters = call(op, options.condition(), operands, 1)[0];
  const Assigned passed = op.translator().variables();
  const auto state_of = [&](Names first, const Names& values) {
    for (const size_t position : changing) first.push_back(values[position]);
    return with_variables(op, first, passed);
  };
  const auto operands_from = [&](std::span<const std::string> state) {
    Names values = operands;
    for (size_t i = 0; i < changing.size(); ++i) values[changing[i]] = state[i];
    return values;
  };

  const Names start = state_of({"", enters}, operands);
  require(start.size() > 2, "its body changes nothing");
  const auto body = op.nest(start.size(), [&](const Names& inputs) {
    take_variables(op, inputs, passed);
    const Names next =
        call(op, options.body(), operands_from(std::span(inputs).subspan(2)), operands.size());
    return state_of(call(op, options.condition(), next, 1), next);
  });
  const Names state = op.add_many(start.size() - 2, "Loop", start, {{"body", body}});
  take_variables(op, state, passed);
  const Names results = operands_from(state);
  for (size_t i = 0; i < results.size(); ++i) {
    op.tensors().is_handle(op.output_tensor(i)) ? op.bind_output(results[i], i)
                                                : op.set_stored_output(results[i], i);
  }
}

void name_variable(Translation& op) {
  const auto& options = op.options<VarHandle>();
  const std::string container = flatbuffers::GetString(options.container());
  op.bind_output(fmt::format("variable '{}'{}{}", flatbuffers::GetString(options.name()),
                             container.empty() ? "" : " of ", container),
                 0);
}

std::string variable_key(Translation& op) {
  require(op.tensors().is_handle(op.input_tensor(0)), "input 0 must come from a VAR_HANDLE");
  return op.stored_input(0);
}

void read_variable(Translation& op) {
  const std::string key = variable_key(op);
  const Assigned& variables = op.translator().variables();
  if (!variables.contains(key)) {
    fail(ErrorCode::Unsupported,
         "{} is read before CALL_ONCE, or every way through the graph, has assigned it", key);
  }
  op.set_stored_output(variables.at(key));
}

void assign_variable(Translation& op) {
  op.input_info(1);
  op.translator().variables()[variable_key(op)] = op.stored_input(1);
}

}  // namespace

void add_control_rules(Rules& rules) {
  rules.insert({
      {"IF", branch},
      {"WHILE", repeat_while},
      {"VAR_HANDLE", name_variable},
      {"READ_VARIABLE", read_variable},
      {"ASSIGN_VARIABLE", assign_variable},
      {"CALL_ONCE",
       [](Translation& op) { op.translator().initialise(op.options<CallOnce>().graph()); }},
  });
}

}  // namespace ocellus::tflite
