#include <algorithm>
#include <set>

#include "graph/base/fail.h"
#include "graph/base/text.h"
#include "graph/lower/lower.h"
#include "graph/lower/validate.h"
#include "graph/model/labels.h"
#include "graph/model/model_file.h"
#include "runtime/custom_operators.h"
#include "runtime/inner_tensors.h"
#include "runtime/model_access.h"

namespace ocellus {
namespace {

/// Opens the extents of each input that is given another size, and so those of the outputs.
void forget_default_sizes(Graph& graph, const InputShapes& shapes) {
  const auto open = [](TensorInfo& tensor) {
    if (tensor.shape) std::ranges::fill(*tensor.shape, Dimension());
  };
  for (const auto& [name, shape] : shapes) {
    TensorInfo& input = graph.inputs[position_of(graph.inputs, name, "input")];
    if (!input.shape || accepts(input, shape) || input.shape->size() != shape.size()) continue;
    open(input);
    std::ranges::for_each(graph.outputs, open);
  }
}

/// Its nodes and those of its subgraphs, without those of its operators' bodies.
std::vector<Node> own_nodes(Graph graph) {
  std::vector<Node> nodes;
  change_each_node(graph, [&](const Node& node) { nodes.push_back(node); });
  return nodes;
}

}  // namespace

Model ModelAccess::make(Graph graph) {
  validate(graph);
  if (!has_unknown_nodes(graph)) infer_outputs(graph);
  infer_output_scales(graph);
  return Model(std::make_shared<const Graph>(std::move(graph)));
}

Model ModelAccess::reopen(Graph graph) {
  validate(graph);
  return Model(std::make_shared<const Graph>(std::move(graph)));
}

size_t position_of(const std::vector<TensorInfo>& tensors, std::string_view name,
                   std::string_view kind) {
  const auto found = std::ranges::find(tensors, name, &TensorInfo::name);
  if (found != tensors.end()) return found - tensors.begin();
  std::vector<std::string> names;
  for (const TensorInfo& tensor : tensors) names.push_back("'" + tensor.name + "'");
  fail(ErrorCode::InvalidInput, "the model has no {} '{}'; it has {}", kind, name,
       names.empty() ? "none" : join(names));
}

void check_input(const TensorInfo& input, DataType type, const Shape& shape) {
  if (type == input.type && accepts(input, shape)) return;
  fail(ErrorCode::InvalidInput, "input '{}' takes {}, but was given {} {}", input.name,
       to_string(input), name_of(type), to_string(shape));
}

void fix_shapes(std::vector<TensorInfo>& inputs, const InputShapes& shapes) {
  for (const auto& [name, shape] : shapes) {
    TensorInfo& input = inputs[position_of(inputs, name, "input")];
    element_count(shape);
    check_input(input, input.type, shape);
    input.shape = to_dimensions(shape);
  }
}

Model Model::load(const std::filesystem::path& path) { return load(path, {}); }

Model Model::from_bytes(std::span<const std::byte> contents) { return from_bytes(contents, {}); }

Model Model::load(const std::filesystem::path& path, const std::vector<CustomOperator>& operators) {
  return in_context(path.string(), [&] { return open_model_file(map_file(path), operators); });
}

Model Model::from_bytes(std::span<const std::byte> contents,
                        const std::vector<CustomOperator>& operators) {
  return open_model_file(copy_to_memory(contents), operators);
}

std::vector<std::byte> Model::to_bytes() const { return model_file_bytes(*graph_); }

void Model::save(const std::filesystem::path& path) const { write_model_file(*graph_, path); }

const std::vector<TensorInfo>& Model::inputs() const { return graph_->inputs; }

const std::vector<TensorInfo>& Model::outputs() const { return graph_->outputs; }

const std::vector<std::string>& Model::labels() const { return graph_->labels; }

Model Model::with_labels(std::vector<std::string> labels) const {
  Graph graph = *graph_;
  graph.labels = labels_for(graph, std::move(labels));
  return Model(std::make_shared<const Graph>(std::move(graph)));
}

std::map<std::string, std::size_t> Model::operator_counts() const {
  std::map<std::string, std::size_t> counts;
  for (const Node& node : graph_->nodes) ++counts[node.op];
  return counts;
}

std::size_t Model::weight_bytes() const {
  std::size_t bytes = 0;
  for (const Constant& constant : graph_->constants) bytes += constant.tensor.bytes().size();
  return bytes;
}

std::vector<std::string> Model::tensor_names() const {
  std::vector<std::string> names;
  for (const TensorInfo& input : inputs()) names.push_back(input.name);
  for (const Node& node : graph_->nodes)
    names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  std::erase(names, "");
  return names;
}

std::vector<UnknownNode> Model::unknown_nodes() const {
  std::vector<UnknownNode> all;
  for (const Node& node : own_nodes(*graph_)) {
    if (is_unknown(node))
      all.push_back(
          {node.op, node.label(), node.inputs, node.outputs, node.definition->attributes});
  }
  return all;
}

std::vector<CustomOperator> Model::custom_operators() const {
  std::vector<CustomOperator> all;
  std::set<const CustomOperator*> seen = {nullptr};
  for (const Node& node : own_nodes(*graph_)) {
    if (node.definition && seen.insert(node.definition->custom.get()).second)
      all.push_back(*node.definition->custom);
  }
  return all;
}

Model Model::with_operators(const std::vector<CustomOperator>& operators) const {
  Graph graph = *graph_;
  change_each_node(graph, make_definer(operators).define);
  return ModelAccess::make(std::move(graph));
}

Model Model::with_inputs(const std::vector<std::string>& names) const {
  if (names.empty()) return *this;
  Graph graph = *graph_;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(graph.constants, name, &Constant::name);
    if (found == graph.constants.end())
      fail(ErrorCode::InvalidInput, "the model has no constant '{}'", name);
    graph.inputs.push_back({name, found->tensor.type(), to_dimensions(found->tensor.shape())});
    graph.constants.erase(found);
  }
  return ModelAccess::make(std::move(graph));
}

Model Model::with_outputs(const std::vector<std::string>& names) const {
  Graph graph = *graph_;
  graph.outputs.clear();
  for (const std::string& name : names) {
    const auto known = std::ranges::find(outputs(), name, &TensorInfo::name);
    graph.outputs.push_back(known != outputs().end() ? *known : TensorInfo{name});
  }
  join_output_samples(graph);
  cut_before_unknown_nodes(graph);
  return ModelAccess::make(std::move(graph));
}

Model Model::with_shapes(const InputShapes& shapes) const {
  if (shapes.empty()) return *this;
  Graph graph = *graph_;
  if (graph.has_default_sizes) forget_default_sizes(graph, shapes);
  fix_shapes(graph.inputs, shapes);
  return ModelAccess::make(std::move(graph));
}

}  // namespace ocellus
