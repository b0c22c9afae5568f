#include "graph/builder/trial_sizes.h"

#include <algorithm>
#include <set>

namespace ocellus {
namespace {

/// A multiple of 2, 3, 7 and 16, as strides, patches and blocks ask for.
constexpr int64_t kLargeTrial = 336;
constexpr int64_t kSmallTrial = 60;
constexpr size_t kMostTrials = 64;
constexpr int64_t kLargestClue = 1 << 24;

/// `open` gets the position of an input, and that of an open axis in it.
Trial make_trial(const Graph& graph, const std::function<int64_t(size_t, size_t)>& open) {
  Trial trial;
  for (const TensorInfo& input : graph.inputs) {
    Shape shape;
    for (const Dimension& dimension : input.shape.value())
      shape.push_back(dimension.size ? *dimension.size : open(trial.size(), shape.size()));
    trial.push_back(shape);
  }
  return trial;
}

Trial uniform_trial(const Graph& graph, int64_t outermost, int64_t inner) {
  return make_trial(graph, [&](size_t, size_t axis) { return axis == 0 ? outermost : inner; });
}

/// The shapes of its inputs and constants, and its short lists of integers. An open size is 0.
std::vector<Shape> clues_in(const Graph& graph) {
  std::vector<Shape> lists = uniform_trial(graph, 0, 0);
  for (const auto& [name, tensor] : graph.constants) {
    lists.push_back(tensor.shape());
    if (is_integer(tensor.type()) && tensor.size() <= kMaxRank)
      lists.push_back(to_integers(tensor));
  }
  for (const Node& node : graph.nodes) {
    for (const auto& [name, value] : node.attributes) {
      if (const auto* list = std::get_if<Shape>(&value)) lists.push_back(*list);
      if (const auto* number = std::get_if<int64_t>(&value)) lists.push_back({*number});
    }
  }
  for (Shape& list : lists) {
    for (int64_t& number : list) number = number > kLargestClue ? 0 : std::max<int64_t>(number, 0);
  }
  return lists;
}

/// Each number; what a list's parts add up to; and what a reshape to it leaves for an open size.
Shape numbers_from(const std::vector<Shape>& lists) {
  const auto product = [](const Shape& list) {
    int64_t all = 1;
    for (const int64_t number : list) all = std::min(all * std::max<int64_t>(number, 1), kMaxIndex);
    return all;
  };
  Shape numbers;
  const auto add = [&](int64_t number) {
    if (number > 1 && number <= kLargestClue && std::ranges::count(numbers, number) == 0)
      numbers.push_back(number);
  };
  for (const Shape& list : lists) {
    add(product(list) / product(lists[0]));
    int64_t sum = 0;
    for (const int64_t number : list) {
      add(number);
      sum += number;
    }
    add(sum);
  }
  return numbers;
}

}  // namespace

std::vector<Trial> usual_trials(const Graph& graph) {
  return {uniform_trial(graph, 2, kLargeTrial), uniform_trial(graph, 3, kSmallTrial),
          uniform_trial(graph, 1, 1)};
}

std::vector<Trial> further_trials(const Graph& graph) {
  std::vector<Trial> trials;
  const auto add = [&](const std::function<int64_t(size_t, size_t)>& open) {
    if (trials.size() == kMostTrials) return;
    const Trial trial = make_trial(graph, open);
    if (std::ranges::count(trials, trial) == 0) trials.push_back(trial);
  };
  const auto usual = [](size_t axis) { return axis == 0 ? 2 : kLargeTrial; };
  // The planes of a frame.
  add([&](size_t input, size_t axis) { return usual(axis) / (input > 0 && axis > 0 ? 2 : 1); });
  add([&](size_t, size_t axis) { return axis == 0 ? 1 : kLargeTrial; });
  for (const int64_t small : {2, 4}) add([&](size_t, size_t) { return small; });
  // Another tensor's extents, paired as by broadcasting.
  const std::vector<Shape> lists = clues_in(graph);
  for (const Shape& other : lists) {
    add([&](size_t input, size_t axis) {
      const size_t back = lists[input].size() - axis;
      return back <= other.size() && other[other.size() - back] > 1 ? other[other.size() - back]
                                                                    : usual(axis);
    });
  }
  for (const int64_t number : numbers_from(lists)) {
    add([&](size_t, size_t) { return number; });
    add([&](size_t input, size_t axis) {
      return std::count(lists[input].begin() + static_cast<int>(axis), lists[input].end(), 0) == 1
                 ? number
                 : 1;
    });
  }
  return trials;
}

bool vary_every_open_size(const Graph& graph, const std::vector<Trial>& trials) {
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    const std::vector<Dimension>& shape = graph.inputs[input].shape.value();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto differs = [&](const Trial& each) {
        return each[input][axis] != trials[0][input][axis];
      };
      if (!shape[axis].size && std::ranges::none_of(trials, differs)) return false;
    }
  }
  return true;
}

std::vector<Graph> with_trial_ranks(const Graph& graph) {
  std::vector<Graph> graphs;
  std::set<std::vector<size_t>> seen;
  const auto add = [&](const std::function<size_t(size_t)>& rank_of) {
    std::vector<size_t> ranks;
    Graph ranked = graph;
    for (TensorInfo& input : ranked.inputs) {
      if (!input.shape) input.shape.emplace(ranks.emplace_back(rank_of(ranks.size())));
    }
    if (seen.insert(ranks).second) graphs.push_back(std::move(ranked));
  };
  constexpr std::array<size_t, 6> kRanks = {4, 2, 1, 3, 0, 5};
  for (const size_t rank : kRanks) add([&](size_t) { return rank; });
  // One or two tensors, and then their biases, axes or thresholds.
  for (const size_t rank : kRanks) {
    for (const size_t tensors : {1, 2}) {
      for (const size_t rest : {1, 0}) add([&](size_t i) { return i < tensors ? rank : rest; });
    }
  }
  return graphs;
}

}  // namespace ocellus
