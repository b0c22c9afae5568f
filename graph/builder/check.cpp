#include "graph/builder/check.h"

#include <algorithm>
#include <numeric>

#include "graph/builder/trial_sizes.h"
#include "graph/lower/region_lowering.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// What stands for elements that decide a shape, and that only a run gives.
enum class Guess : std::uint8_t { Ones, Zeros, Rising, MinusOneFirst };

/// What the sizes of a trial had to do with its end.
enum class Decisions : std::uint8_t {
  None,
  Equalities,    ///< Sizes were found to be equal, as they must be for a node to get further.
  Inequalities,  ///< One was also found to be less than another.
  Differences,   ///< Sizes differed, or were not all open, or elements were guessed.
};

struct Outcome {
  std::optional<Error> error;
  std::vector<Facts> results;
  Decisions decisions = Decisions::None;
  bool has_guessed = false;
};

Decisions classify(std::span<const Sizes::Guard> guards) {
  Decisions worst = Decisions::None;
  for (const Sizes::Guard& guard : guards) {
    worst =
        std::max(worst, guard.condition->op == Op::Equal               ? Decisions::Equalities
                        : find_all(guard.condition, Op::Equal).empty() ? Decisions::Inequalities
                                                                       : Decisions::Differences);
  }
  return worst;
}

Tensor guessed(const Value& value, Guess guess) {
  // Elements that decide a shape are few, so a trial that has many is not worth its time.
  constexpr int64_t kMostGuessed = 1 << 12;
  const Shape shape = pin(value.shape);
  require(element_count(shape) <= kMostGuessed, "{} is too large to guess", to_string(shape));
  Shape numbers(element_count(shape), guess == Guess::Zeros ? 0 : 1);
  if (guess == Guess::Rising) std::iota(numbers.begin(), numbers.end(), 0);
  if (guess == Guess::MinusOneFirst && !numbers.empty()) numbers[0] = -1;
  return make_integer_tensor(value.type, shape, numbers);
}

class SizeTrials {
 public:
  explicit SizeTrials(const Graph& graph) : graph_(graph), model_(split_model(graph)) {
    for (const Name name : model_.main.parameters) region_.inputs.push_back({name});
  }

  std::vector<Facts> infer() const {
    const std::vector<Trial> usual = usual_trials(graph_);
    std::vector<Outcome> outcomes;
    std::vector<Trial> taken;
    const auto succeeds = [&](const Trial& trial) {
      if (outcomes.emplace_back(attempt(trial)).error) return false;
      taken.push_back(trial);
      return true;
    };
    // If no decision rested on the first sizes, all others give the same.
    const bool is_open = usual[0] != usual[1];
    if (succeeds(usual[0]) && outcomes[0].decisions == Decisions::None) return outcomes[0].results;
    if (!is_open && outcomes[0].error && !outcomes[0].has_guessed) throw Error(*outcomes[0].error);
    if (is_open) std::ranges::for_each(usual.begin() + 1, usual.end(), succeeds);
    if (is_open && !vary_every_open_size(graph_, taken)) {
      for (const Trial& trial : further_trials(graph_)) {
        if (succeeds(trial) && vary_every_open_size(graph_, taken)) break;
      }
    }
    if (!taken.empty()) return common_facts(outcomes, !vary_every_open_size(graph_, taken));
    refuse_if_certain(outcomes);
    return std::vector<Facts>(graph_.outputs.size());
  }

  Outcome attempt(const Trial& trial) const {
    Outcome outcome = lower_trial(trial, Guess::Ones);
    for (const Guess guess : {Guess::MinusOneFirst, Guess::Rising, Guess::Zeros}) {
      if (outcome.error && outcome.has_guessed) outcome = lower_trial(trial, guess);
    }
    return outcome;
  }

 private:
  /// Every trial has failed. Other sizes may still do, unless one failure did not come of its
  /// sizes.
  static void refuse_if_certain(const std::vector<Outcome>& outcomes) {
    const bool fails_alike = outcomes.size() > 1 && std::string_view(outcomes[0].error->what()) ==
                                                        outcomes[1].error->what();
    for (const Outcome& each : outcomes) {
      const bool is_first = &each == outcomes.data();
      if (each.decisions >
          (is_first && fails_alike ? Decisions::Inequalities : Decisions::Equalities))
        continue;
      fail(each.error->code(), "{}{}", each.error->what(),
           fails_alike ? "" : ", whatever the open sizes are");
    }
  }

  /// An extent is fixed only if every trial that the graph takes says so, and not by chance.
  static std::vector<Facts> common_facts(std::vector<Outcome> outcomes, bool is_chance) {
    std::erase_if(outcomes, [](const Outcome& each) { return each.error.has_value(); });
    std::vector<Facts> all = outcomes[0].results;
    for (size_t i = 0; i < all.size(); ++i) {
      auto& shape = all[i].shape;
      for (const Outcome& other : outcomes) {
        const auto& theirs = other.results[i].shape;
        if (shape && (!theirs || theirs->size() != shape->size())) shape.reset();
        for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
          Dimension& own = (*shape)[axis];
          // A trial with sizes of 1 has nothing open, and so no names.
          if (is_chance || (*theirs)[axis].size != own.size)
            own = {{}, own.size ? (*theirs)[axis].name : own.name};
        }
      }
    }
    return all;
  }

  Outcome lower_trial(const Trial& trial, Guess guess) const {
    const RegionKey key = first_key(graph_, region_, trial);
    Arguments arguments = arguments_of(model_, key);
    // A count that is read back is one more open size.
    const bool has_count =
        std::ranges::count(model_.main.statements, Statement::Kind::Count, &Statement::kind) > 0;
    if (has_count) arguments.push_back({"count", 2});
    const bool is_open = std::ranges::any_of(arguments, &Sizes::Argument::is_open);
    const auto sizes = is_open ? std::make_shared<Sizes>(arguments) : nullptr;
    Outcome outcome;
    std::optional<size_t> first_guard;
    try {
      RegionLowering lowering(model_, key, sizes, {.checks_values = false});
      const Extent count = has_count ? sizes->argument(arguments.size() - 1) : 0;
      first_guard = sizes ? sizes->guards().size() : 0;
      outcome.results = lower_all(lowering, count, guess, outcome.has_guessed);
    } catch (const Error& error) {
      outcome.error = error;
    }
    // A size under 2 is fixed before the lowering starts.
    const bool is_fixed_early = std::ranges::any_of(
        arguments, [](const Sizes::Argument& each) { return each.is_open && each.present < 2; });
    if (outcome.has_guessed || is_fixed_early || !first_guard) {
      outcome.decisions = Decisions::Differences;
    } else if (sizes) {
      outcome.decisions = classify(std::span(sizes->guards()).subspan(*first_guard));
    }
    return outcome;
  }

  /// `count` stands for a count that is read back.
  std::vector<Facts> lower_all(RegionLowering& lowering, const Extent& count, Guess guess,
                               bool& has_guessed) const {
    std::vector<Facts> results(graph_.outputs.size());
    bool knows_rank = true;
    for (const Statement& statement : model_.main.statements) {
      if (statement.kind == Statement::Kind::ReadBack) continue;
      if (!lowering.operands(statement.inputs)) return results;
      for (const Name name : statement.host_inputs()) {
        Value& value = lowering.value(name).value();
        if (lowering.is_known(value)) continue;
        const bool is_count = statement.inputs.size() > statement.node_inputs() &&
                              name == statement.inputs[statement.node_inputs()];
        if (is_count && surely_equal(value.size(), 1)) {
          value = lowering.own_node({}).list(value.type, fixed(value.shape), {count});
          continue;
        }
        has_guessed = true;
        knows_rank = knows_rank && is_fixed(value.shape);
        value = lowering.own_node({}).constant(guessed(value, guess));
      }
      if (!lowering.lower_node(statement)) return results;
    }
    const std::optional<std::vector<Operand>> outputs = lowering.operands(model_.main.results);
    for (size_t i = 0; outputs && i < results.size(); ++i) {
      const Value& output = (*outputs)[i].value();
      results[i].type = output.type;
      if (!knows_rank) continue;
      std::vector<Dimension>& shape = results[i].shape.emplace();
      for (const Extent& extent : output.shape)
        shape.push_back(has_guessed ? Dimension() : dimension_of(lowering, extent));
      if (lowering.is_list(output)) shape[0] = {{}, "count"};
    }
    return results;
  }

  /// An open one has the name of an input's axis, if it is that very size.
  Dimension dimension_of(RegionLowering& lowering, const Extent& extent) const {
    if (extent.is_fixed()) return {extent.present(), {}};
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const Extents& shape = lowering.value(model_.main.parameters[i]).value().shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const std::string& name = graph_.inputs[i].shape.value()[axis].name;
        if (!name.empty() && !shape[axis].is_fixed() && shape[axis].size() == extent.size())
          return {{}, name};
      }
    }
    return {};
  }

  const Graph& graph_;
  const SplitModel model_;
  Region region_{&model_.main};
};

/// Where an input's rank is open, only types can be told. They depend on no rank that is valid.
std::vector<Facts> infer_types_alone(const Graph& graph) {
  std::vector<Error> errors;
  for (const Graph& ranked : with_trial_ranks(graph)) {
    try {
      std::vector<Facts> results = SizeTrials(ranked).infer();
      for (Facts& each : results) each.shape.reset();
      if (results.empty() || results[0].type) return results;
      errors.emplace_back(ErrorCode::InvalidModel, "");
    } catch (const Error& error) {
      errors.push_back(error);
    }
  }
  const std::string_view first = errors[0].what();
  const auto is_named = [&](const TensorInfo& x) {
    return first.find(name_of(x.type)) != std::string_view::npos;
  };
  if (std::ranges::any_of(graph.inputs, is_named) &&
      std::ranges::all_of(errors, [&](const Error& error) { return error.what() == first; }))
    throw Error(errors[0]);
  return std::vector<Facts>(graph.outputs.size());
}

/// Each constant that is more than a short list becomes an input of open sizes.
Graph with_open_constants(Graph graph) {
  std::erase_if(graph.constants, [&](const Constant& each) {
    const auto& [name, tensor] = each;
    if (tensor.shape().size() <= 1 && tensor.size() <= kMaxRank) return false;
    graph.inputs.push_back({name, tensor.type(), std::vector<Dimension>(tensor.shape().size())});
    return true;
  });
  return graph;
}

}  // namespace

std::vector<Facts> check_and_infer(const Graph& graph) {
  if (std::ranges::any_of(graph.inputs, [](const TensorInfo& input) { return !input.shape; }))
    return infer_types_alone(graph);
  std::vector<Facts> results = SizeTrials(graph).infer();
  if (results.empty() || results[0].type) return results;
  // No trial has met the constants' sizes, on which the types do not depend.
  return infer_types_alone(with_open_constants(graph));
}

}  // namespace ocellus
