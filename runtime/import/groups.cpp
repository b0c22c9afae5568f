#include "runtime/import/groups.h"

#include <algorithm>
#include <set>
#include <utility>

#include "graph/lower/validate.h"

namespace ocellus {
namespace {

/// Ten crops of 640 x 640. That keeps a large GPU busy, and takes a small network 300 MB.
constexpr int64_t kPixelsInGroup = int64_t{10} * 640 * 640;
constexpr int64_t kMostCropsInGroup = 64;

}  // namespace

std::vector<Node> take_dependents(Graph& graph, const Names& names) {
  std::set<std::string> known(names.begin(), names.end());
  const auto is_known = [&](const std::string& name) {
    return !name.empty() && known.contains(name);
  };
  std::vector<Node> taken;
  for (Node& node : std::exchange(graph.nodes, {})) {
    const bool depends = std::ranges::any_of(node.needed_names(), is_known);
    if (depends) known.insert(node.outputs.begin(), node.outputs.end());
    (depends ? taken : graph.nodes).push_back(std::move(node));
  }
  return taken;
}

std::string add_group_rows(GraphEditor& builder) {
  const std::string rows = builder.fresh_name("rows");
  builder.graph.inputs.push_back({rows, DataType::I64});
  return rows;
}

void run_in_groups(GraphEditor& builder, const std::string& rows, const std::string& count,
                   const Shape& crop) {
  Graph& graph = builder.graph;
  validate(graph);  // Sorts the nodes.
  std::erase_if(graph.inputs, [&](const TensorInfo& input) { return input.name == rows; });
  std::vector<Node> inner = take_dependents(graph, {rows});

  const int64_t most =
      std::clamp<int64_t>(kPixelsInGroup / element_count(crop), 1, kMostCropsInGroup);
  const std::string zero = builder.integers({0});
  const std::string one = builder.integers({1});
  const auto parts = [&](const std::string& size) {
    return builder.add("Div", {builder.add("Sub", {builder.add("Add", {count, size}), one}), size});
  };
  const std::string groups = parts(builder.integers({most}));
  const std::string size = builder.add("Max", {parts(builder.add("Max", {groups, one})), one});
  const std::string padded = builder.add("Mul", {groups, size});
  // The last group repeats the last row, so that all have one size.
  std::string numbers =
      builder.add("Range", {builder.scalar(0, DataType::I64), builder.reshape(padded, {}),
                            builder.scalar(1, DataType::I64)});
  numbers = builder.add("Min", {numbers, builder.add("Sub", {count, one})});
  const auto reshaped = [&](const std::string& x, Names extents) {
    return builder.add("Reshape", {x, builder.add("Concat", std::move(extents), {{"axis", 0}})},
                       {{"allowzero", 1}});
  };
  numbers = reshaped(numbers, {groups, size});

  Names results;
  for (const TensorInfo& output : graph.outputs) results.push_back(output.name);
  std::map<std::string, std::string> renamed;
  for (const std::string& name : results) renamed[name] = builder.fresh_name("group");
  const auto body = builder.nest(1, [&](const Names& of_group) {
    renamed[rows] = of_group[0];
    for (Node& node : inner) {
      node.rename([&](const std::string& name) {
        return renamed.contains(name) ? renamed.at(name) : name;
      });
      builder.add_node(std::move(node));
    }
    Names own;
    for (const std::string& name : results) own.push_back(renamed.at(name));
    return own;
  });
  const Names stacks =
      builder.add_many(results.size(), "Scan", {numbers}, {{"body", body}, {"num_scan_inputs", 1}});
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string all =
        reshaped(stacks[i], {padded, builder.add("Shape", {stacks[i]}, {{"start", 2}})});
    builder.add_node({"Slice", {all, zero, count, zero}, {results[i]}});
  }
}

}  // namespace ocellus
