//   EachSample -> layers -> NonMaxSuppression -> rest -> JoinSamples
// becomes
//   EachSample -> layers -> JoinSamples -> Scan(NonMaxSuppression -> rest)
#include "runtime/import/frames_in_turn.h"

#include <algorithm>
#include <set>

#include "graph/lower/validate.h"
#include "graph/ops/operator.h"

namespace ocellus {
namespace {

bool is_outermost(const Node& node, std::string_view op) {
  return node.op == op && node.integer("depth") == 0;
}

/// A graph's nodes, by whether they must wait for a frame's own count.
struct CountedParts {
  explicit CountedParts(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      const Names needed = node.needed_names();
      const auto needs = [&](const std::set<std::string>& names) {
        return std::ranges::any_of(needed, [&](const auto& name) { return names.contains(name); });
      };
      const auto insert_results = [&](std::set<std::string>& names) {
        for (const std::string& name : node.outputs) {
          if (!name.empty()) names.insert(name);
        }
      };
      if (is_outermost(node, "ocellus.JoinSamples")) {
        (needs(counted) ? joins : together).push_back(node);
      } else if (needs(counted) || (checked_operator(node).counting.lower && needs(of_frame))) {
        insert_results(counted);
        in_turn.push_back(node);
      } else {
        const bool reads_frame = needs(of_frame) && node.op != "Shape" && node.op != "Size";
        if (reads_frame || is_outermost(node, "ocellus.EachSample")) insert_results(of_frame);
        if (is_outermost(node, "ocellus.EachSample")) batch = node.inputs[0];
        together.push_back(node);
      }
    }
  }

  std::string batch;               ///< A tensor with a row for each frame.
  std::set<std::string> of_frame;  ///< What `together` computes from each frame's pixels.
  std::set<std::string> counted;   ///< What `in_turn` computes.
  std::vector<Node> together;
  std::vector<Node> in_turn;
  std::vector<Node> joins;  ///< Of the results of `in_turn`.
};

}  // namespace

void count_frames_in_turn(GraphEditor& builder) {
  const auto counts = [](const Node& node) { return checked_operator(node).counting.results > 0; };
  if (std::ranges::none_of(builder.graph.nodes, counts)) return;
  validate(builder.graph);  // Sorts the nodes.
  CountedParts parts(builder.graph);
  if (parts.joins.empty()) return;
  builder.graph.nodes = std::move(parts.together);

  const auto length_of = [&](const std::string& rows) {
    return builder.add("Gather", {builder.add("Shape", {rows}), builder.scalar(0, DataType::I64)});
  };
  std::map<std::string, std::string> joined;
  for (const Node& node : parts.in_turn) {
    for (const std::string& name : node.needed_names()) {
      if (!parts.of_frame.contains(name) || joined.contains(name)) continue;
      const std::string row = builder.add("Unsqueeze", {name, builder.integers({0})});
      joined[name] = builder.add("ocellus.JoinSamples", {row}, {{"depth", 0}});
    }
  }
  const std::string numbers = builder.add(
      "Range",
      {builder.scalar(0, DataType::I64), length_of(parts.batch), builder.scalar(1, DataType::I64)});
  const auto body = builder.nest(1, [&](const Names& number) {
    std::map<std::string, std::string> own;
    // A tensor that turns out to be the same for all frames, as an empty one is, has only one row.
    for (const auto& [name, rows] : joined)
      own[name] = builder.add("Gather", {rows, builder.add("Mod", {number[0], length_of(rows)})});
    for (Node& node : parts.in_turn) {
      node.rename(
          [&](const std::string& name) { return own.contains(name) ? own.at(name) : name; });
      builder.add_node(std::move(node));
    }
    Names results;
    for (const Node& join : parts.joins)
      results.push_back(builder.add("Squeeze", {join.inputs[0], builder.integers({0})}));
    return results;
  });
  Node scan{"Scan", {numbers}, {}, {{"body", body}, {"num_scan_inputs", 1}}};
  for (const Node& join : parts.joins) scan.outputs.push_back(join.outputs[0]);
  builder.add_node(std::move(scan));
}

}  // namespace ocellus
