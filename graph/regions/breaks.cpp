// Each statement goes into the earliest region that has what it needs. So counts that do not depend
// on each other are read back in one wait, and work that depends on none is compiled for none.
#include <algorithm>
#include <unordered_map>

#include "graph/regions/passes.h"

namespace ocellus {
namespace {

/// A region, and the breaks that follow it.
struct Stage {
  std::vector<Statement> region;
  Statement read_back{.kind = Statement::Kind::ReadBack, .is_break = true};
  std::vector<Statement> breaks;
};

class BreakPlacer {
 public:
  explicit BreakPlacer(SplitModel& model) : model_(model), is_result_(model.tensors.size()) {}

  void place() {
    count_readers(model_.main);
    place_in(model_.main);
    mark_last(model_.main);
  }

 private:
  bool is_data(Name name) const { return model_.tensors[name].source == Source::Data; }

  void count_readers(const Body& body) {
    for (const Name name : body.results) is_result_[name] = true;
    for (const Statement& statement : body.statements) {
      for (const Name name : statement.inputs) {
        if (name != kNoName) ++model_.tensors[name].readers;
      }
      for (const Body& inner : statement.bodies) count_readers(inner);
    }
  }

  /// A node that nothing reads stays in its body, since it may be there to check its inputs.
  bool is_recipe(const Statement& statement) const {
    return statement.bodies.empty() && std::ranges::any_of(statement.outputs, [&](Name name) {
             return name != kNoName && model_.is_recomputed(name) &&
                    (model_.tensors[name].readers > 0 || is_result_[name]);
           });
  }

  /// Of a statement whose bodies have been placed.
  std::vector<Read> reads_of(const Statement& statement) const {
    std::map<Name, bool> reads;
    for (const Body& body : statement.bodies) {
      for (const Statement& inner : body.statements) {
        for (const Read& read : inner.reads) add_read(model_, read, reads);
      }
      for (const Name name : body.results) add_read(model_, {name}, reads);
      std::erase_if(
          reads, [&](const auto& read) { return model_.tensors[read.first].body == body.number; });
    }
    for (size_t i = 0; i < statement.inputs.size(); ++i)
      add_read(model_, {statement.inputs[i], statement.reads_only_shape_of(i)}, reads);
    return list_reads(reads);
  }

  bool is_break(const Statement& statement) const {
    if (statement.bodies.empty()) return false;
    if (is_data(statement.inputs[0]) || std::ranges::none_of(statement.bodies, &Body::is_straight))
      return true;
    return statement.kind == Statement::Kind::Loop &&
           (is_data(statement.inputs[1]) || is_data(statement.bodies[0].results[0]));
  }

  void add_recipe(Body& body, Statement statement) {
    for (const Name name : statement.outputs) {
      if (name == kNoName) continue;
      model_.tensors[name].recipe = model_.recipes.size();
      if (!statement.reads.empty()) body.varying.push_back(name);
    }
    model_.recipes.push_back(std::move(statement));
  }

  void place_in(Body& body) {
    struct Arrival {
      size_t stage = 0;
      bool is_computed_there = false;  ///< If not, it is an input of that stage's region.
    };
    std::unordered_map<Name, Arrival> arrivals;
    std::deque<Stage> stages(1);
    for (Statement& statement : body.statements) {
      for (Body& inner : statement.bodies) place_in(inner);
      statement.reads = reads_of(statement);
      if (is_recipe(statement)) {
        add_recipe(body, std::move(statement));
        continue;
      }
      size_t stage = 0;
      for (const Read& read : statement.reads) stage = std::max(stage, arrivals[read.name].stage);
      for (const Name name : statement.host_inputs()) {
        if (!is_data(name)) continue;
        body.is_straight = false;
        if (!arrivals[name].is_computed_there) continue;
        std::vector<Name>& read_back = stages[arrivals[name].stage].read_back.inputs;
        if (std::ranges::count(read_back, name) == 0) read_back.push_back(name);
        stage = std::max(stage, arrivals[name].stage + 1);
      }
      statement.is_break = is_break(statement);
      body.is_straight = body.is_straight && !statement.is_break;
      for (const Name name : statement.outputs)
        arrivals[name] = statement.is_break ? Arrival{stage + 1} : Arrival{stage, true};
      stages.resize(std::max(stages.size(), stage + 1));
      (statement.is_break ? stages[stage].breaks : stages[stage].region)
          .push_back(std::move(statement));
    }
    body.statements.clear();
    for (Stage& stage : stages) {
      std::ranges::move(stage.region, std::back_inserter(body.statements));
      if (!stage.read_back.inputs.empty()) body.statements.push_back(std::move(stage.read_back));
      std::ranges::move(stage.breaks, std::back_inserter(body.statements));
    }
    find_lifetimes(body);
  }

  void find_lifetimes(const Body& body) {
    const auto define = [&](const std::vector<Name>& names) {
      for (const Name name : names) {
        if (name != kNoName) model_.tensors[name].body = body.number;
      }
    };
    const auto note = [&](const std::vector<Read>& reads, int64_t position) {
      for (const auto& [name, only_shape] : reads) {
        TensorFacts& tensor = model_.tensors[name];
        if (tensor.body != body.number) continue;
        tensor.last_shape_read = position;
        if (!only_shape) tensor.last_read = position;
      }
    };
    define(body.parameters);
    for (int64_t position = 0; position < std::ssize(body.statements); ++position) {
      note(body.statements[position].reads, position);
      define(body.statements[position].outputs);
    }
    std::map<Name, bool> results;
    for (const Name name : body.results) add_read(model_, {name}, results);
    note(list_reads(results), std::ssize(body.statements));
  }

  /// Where an If gives just the model's outputs, its branches write them, and no region follows.
  static void mark_last(Body& body) {
    body.is_last = true;
    if (body.statements.empty()) return;
    Statement& last = body.statements.back();
    if (last.kind != Statement::Kind::If ||
        !std::ranges::is_permutation(last.outputs, body.results))
      return;
    for (Body& branch : last.bodies) {
      std::vector<Name> results;
      for (const Name name : body.results)
        results.push_back(
            branch.results[std::ranges::find(last.outputs, name) - last.outputs.begin()]);
      branch.results = results;
      mark_last(branch);
    }
    last.outputs = body.results;
  }

  SplitModel& model_;
  std::vector<bool> is_result_;
};

}  // namespace

void place_breaks(SplitModel& model) { BreakPlacer(model).place(); }

}  // namespace ocellus
