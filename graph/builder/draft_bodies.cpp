// Branches and loops of a draft.
#include <algorithm>

#include "graph/base/fail.h"
#include "graph/builder/draft.h"

namespace ocellus {
namespace {

/// As deep as a model may nest them.
constexpr size_t kMostOpenBodies = 16;

void check_is_one(const Facts& facts, bool has_right_type, std::string_view rule) {
  const auto may_be_one = [](const Dimension& each) { return each.size.value_or(1) == 1; };
  require(has_right_type && (!facts.shape || std::ranges::all_of(*facts.shape, may_be_one)),
          "{}, not {}", rule, to_string(facts));
}

void check_is_condition(const Facts& facts) {
  check_is_one(facts, facts.type.value_or(DataType::Bool) == DataType::Bool,
               "a condition must be one bool");
}

/// What holds of a tensor that is one or the other.
Facts either(const Facts& a, const Facts& b) {
  Facts both = {a.type ? a.type : b.type};
  if (!a.shape || !b.shape || a.shape->size() != b.shape->size()) return both;
  both.shape = a.shape;
  for (size_t axis = 0; axis < a.shape->size(); ++axis) {
    const Dimension& other = (*b.shape)[axis];
    Dimension& own = (*both.shape)[axis];
    if (own.size != other.size || own.name != other.name) own = {};
  }
  return both;
}

bool have_same_fixed_sizes(const Facts& a, const Facts& b) {
  return a.shape && b.shape &&
         std::ranges::equal(*a.shape, *b.shape, {}, &Dimension::size, &Dimension::size);
}

bool may_have_one_type(const Facts& a, const Facts& b) {
  return !a.type || !b.type || a.type == b.type;
}

}  // namespace

std::shared_ptr<const Graph> GraphDraft::make_body(const std::vector<Facts>& inputs,
                                                   const std::function<Names(const Names&)>& fill) {
  require(open_scopes_.size() <= kMostOpenBodies, "subgraphs are nested more than {} deep",
          kMostOpenBodies);
  const int scope = open_scopes_.emplace_back(++scopes_);
  try {
    Names names;
    for (const Facts& input : inputs)
      entries_[names.emplace_back(editor_.fresh_name("state"))] = {.facts = input, .scope = scope};
    const Names outputs = fill(names);
    for (const std::string& name : outputs) check_is_in_scope(name);
    Graph body = extract(outputs, scope);
    for (const std::string& name : names)
      body.inputs.push_back({name, facts(name).type.value_or(DataType::F32)});
    open_scopes_.pop_back();
    return std::make_shared<const Graph>(std::move(body));
  } catch (...) {
    open_scopes_.pop_back();
    throw;
  }
}

Names GraphDraft::forgetting_on_failure(const std::function<Names()>& add) {
  const int last_scope = scopes_;
  try {
    return add();
  } catch (...) {
    // Another try may then give the same names.
    std::erase_if(entries_, [&](const auto& each) { return each.second.scope > last_scope; });
    throw;
  }
}

Names GraphDraft::add_if(const DraftOperand& condition,
                         const std::function<Names(bool branch)>& fill) {
  Node node{"If", {place(condition)}};
  require(!node.inputs[0].empty(), "the condition is missing");
  check_is_condition(facts(node.inputs[0]));
  return forgetting_on_failure([&] {
    const auto yes = make_body({}, [&](const Names&) { return fill(true); });
    const auto no = make_body({}, [&](const Names&) { return fill(false); });
    require(yes->outputs.size() == no->outputs.size() && !no->outputs.empty(),
            "the branches give {} and {} results, but must give as many, and at least one",
            yes->outputs.size(), no->outputs.size());
    std::vector<Facts> results;
    for (size_t i = 0; i < yes->outputs.size(); ++i) {
      const Facts& a = facts(yes->outputs[i].name);
      const Facts& b = facts(no->outputs[i].name);
      require(may_have_one_type(a, b), "result {} is {} in one branch, and {} in the other", i,
              to_string(a), to_string(b));
      results.push_back(either(a, b));
    }
    node.attributes = {{"then_branch", yes}, {"else_branch", no}};
    name_results(node, results.size());
    return commit(node, results);
  });
}

Names GraphDraft::add_loop(const DraftOperand& count, const DraftOperands& state,
                           const std::function<Iteration(const std::string&, const Names&)>& fill) {
  Node node{"Loop", {place(count), add_constant(make_tensor(DataType::Bool, {}, {1}))}};
  if (!node.inputs[0].empty()) {
    const Facts& given = facts(node.inputs[0]);
    check_is_one(given, is_integer(given.type.value_or(DataType::I64)),
                 "the count of iterations must be one integer");
  }
  const std::vector<Dimension> scalar;
  std::vector<Facts> inputs = {{DataType::I64, scalar}, {DataType::Bool, scalar}};
  for (const DraftOperand& each : state) {
    require(!node.inputs.emplace_back(place(each)).empty(), "a part of the state is missing");
    inputs.push_back(facts(node.inputs.back()));
  }
  const auto iterate = [&](const Names& names) {
    Iteration next = fill(names[0], {names.begin() + 2, names.end()});
    require(next.state.size() == state.size(), "the state has {} tensors, but the body gives {}",
            state.size(), next.state.size());
    require(!next.state.empty() || !next.collected.empty(), "the body gives nothing");
    require(!next.go_on.empty() || !node.inputs[0].empty(),
            "the loop has no count and no condition, so it would never end");
    if (!next.go_on.empty()) check_is_condition(facts(next.go_on));
    next.state.insert(next.state.begin(), next.go_on.empty() ? names[1] : next.go_on);
    next.state.insert(next.state.end(), next.collected.begin(), next.collected.end());
    return next.state;
  };
  return forgetting_on_failure([&] {
    const auto body = make_body(inputs, iterate);
    std::vector<Facts> results;
    bool keeps_shapes = true;
    for (size_t i = 0; i < state.size(); ++i) {
      const Facts& before = inputs[2 + i];
      const Facts& after = facts(body->outputs[1 + i].name);
      require(may_have_one_type(before, after), "the body turns its state from {} into {}",
              to_string(before), to_string(after));
      keeps_shapes = keeps_shapes && have_same_fixed_sizes(before, after);
      results.push_back(either(before, after));
    }
    for (const TensorInfo& output : std::span(body->outputs).subspan(1 + state.size())) {
      Facts& stack = results.emplace_back(facts(output.name));
      if (stack.shape) stack.shape->insert(stack.shape->begin(), Dimension());
    }
    // The body was checked for its first iteration. If that changes a shape, later ones may change
    // any other.
    for (Facts& result : results) {
      if (!keeps_shapes && result.shape) std::ranges::fill(*result.shape, Dimension());
    }
    node.attributes = {{"body", body}};
    name_results(node, results.size());
    return commit(node, results);
  });
}

}  // namespace ocellus
