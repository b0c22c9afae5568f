#include "graph/lower/validate.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "graph/base/fail.h"
#include "graph/base/utf8.h"
#include "graph/ops/operator.h"

namespace ocellus {
namespace {

struct Occurrences {
  int count = 0;
  std::string first;
};

void refuse_nodes(const Graph& graph, std::string_view remedy,
                  const std::function<bool(const Node&)>& is_defined) {
  std::map<std::string, Occurrences> found;
  for_each_node(graph, [&](const Node& node) {
    if (operators().contains(node.op) || is_defined(node)) return;
    Occurrences& seen = found[node.op];
    if (seen.count++ == 0) seen.first = node.label();
  });
  if (found.empty()) return;
  std::string list;
  for (const auto& [op, seen] : found) {
    list += fmt::format("\n  {}: {} node{} '{}'", op, seen.count,
                        seen.count > 1 ? "s, such as" : ",", seen.first);
  }
  fail(ErrorCode::Unsupported, "the model uses {} unsupported operator{}:{}{}", found.size(),
       found.size() > 1 ? "s" : "", list, remedy);
}

constexpr int kNoNode = -1;
constexpr int kMaxNesting = 16;
constexpr size_t kMaxNodes = 100'000;

/// The node that defines each name; kNoNode for an input or a constant.
std::unordered_map<std::string, int> find_producers(const Graph& graph) {
  std::unordered_map<std::string, int> producers;
  const auto define = [&](const std::string& name, int node) {
    if (!is_utf8(name))
      fail(ErrorCode::InvalidModel, "the name of tensor '{}' is not UTF-8", with_escapes(name));
    require(producers.emplace(name, node).second, "tensor '{}' is defined twice", name);
  };
  for (const TensorInfo& input : graph.inputs) define(input.name, kNoNode);
  for (const Constant& constant : graph.constants) define(constant.name, kNoNode);
  for (int position = 0; position < std::ssize(graph.nodes); ++position) {
    const Node& node = graph.nodes[position];
    in_context(node.describe(), [&] {
      checked_operator(node);
      for (const std::string& name : node.outputs) {
        if (!name.empty()) define(name, position);
      }
    });
  }
  return producers;
}

/// Keeps the given order wherever it is valid.
std::vector<int> topological_order(const Graph& graph, const std::vector<std::vector<int>>& needs) {
  std::vector<std::vector<int>> feeds(needs.size());
  std::vector<size_t> waiting;
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int node = 0; node < std::ssize(needs); ++node) {
    for (const int producer : needs[node]) feeds[producer].push_back(node);
    waiting.push_back(needs[node].size());
    if (needs[node].empty()) ready.push(node);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int consumer : feeds[order.back()]) {
      if (--waiting[consumer] == 0) ready.push(consumer);
    }
  }
  if (order.size() == needs.size()) return order;

  // Walking back through blocked nodes for long enough ends on the cycle itself.
  const auto blocked = [&](int node) { return waiting[node] > 0; };
  int node = 0;
  while (!blocked(node)) ++node;
  for (size_t step = 0; step < needs.size(); ++step)
    node = *std::ranges::find_if(needs[node], blocked);
  fail(ErrorCode::InvalidModel, "{} is part of a cycle: it depends on its own output",
       graph.nodes[node].describe());
}

/// A name that a subgraph does not define is checked outside it, as a need of its node.
void check_and_sort(Graph& graph, int depth) {
  const bool is_outermost = depth == 0;
  require(depth <= kMaxNesting, "subgraphs are nested more than {} deep", kMaxNesting);
  check_node_count(graph.nodes.size());
  const auto producers = find_producers(graph);
  std::vector<std::vector<int>> needs;
  for (Node& node : graph.nodes) {
    for (auto& [name, value] : node.attributes) {
      if (!std::holds_alternative<std::shared_ptr<const Graph>>(value)) continue;
      Graph body = node.graph(name);
      in_context(node.describe(), [&] { check_and_sort(body, depth + 1); });
      value = std::make_shared<const Graph>(std::move(body));
    }
    needs.emplace_back();
    for (const std::string& name : node.needed_names()) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) {
        require(!is_outermost, "{}: input '{}' is not defined", node.describe(), name);
      } else if (producer->second != kNoNode) {
        needs.back().push_back(producer->second);
      }
    }
  }
  for (const TensorInfo& output : graph.outputs) {
    require(producers.contains(output.name) || (!is_outermost && !output.name.empty()),
            "output '{}' is not defined", output.name);
  }
  std::vector<Node> sorted;
  for (const int position : topological_order(graph, needs))
    sorted.push_back(std::move(graph.nodes[position]));
  graph.nodes = std::move(sorted);
}

}  // namespace

void check_operators_are_supported(const Graph& graph, const Definer& given) {
  refuse_nodes(
      graph,
      "\nYou can define a custom operator of such a name, or cut the model before its nodes.",
      [&](const Node& node) {
        return (node.definition && !is_unknown(node)) || given.has(node.op);
      });
}

void check_node_count(size_t count) {
  if (count > kMaxNodes)
    fail(ErrorCode::Unsupported, "the graph passes the limit of {} nodes", kMaxNodes);
}

void validate(Graph& graph) {
  refuse_nodes(graph, "", [](const Node& node) { return node.definition != nullptr; });
  require(!graph.outputs.empty(), "the model has no outputs");
  check_and_sort(graph, 0);
}

}  // namespace ocellus
