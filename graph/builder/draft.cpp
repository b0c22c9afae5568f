// A draft's tensors and steps, and the graphs that are made of them.
#include "graph/builder/draft.h"

#include <algorithm>
#include <set>

#include "graph/base/fail.h"
#include "graph/base/utf8.h"
#include "graph/builder/inline_graph.h"
#include "graph/builder/statistics.h"

namespace ocellus {
namespace {

/// Cast's `to` and the like hold ONNX's number for a type, and may be given as its name.
constexpr std::array<std::string_view, 4> kTypeAttributes = {"to", "output_dtype", "dtype",
                                                             "output_datatype"};

}  // namespace

DataType type_called(std::string_view name) {
  if (const std::optional<DataType> type = parse_data_type(name)) return *type;
  fail(ErrorCode::InvalidModel,
       "unknown type \"{}\"; the types are f16 f32 f64 i8 i16 i32 i64 u8 u16 u32 u64 bool", name);
}

void number_type_attributes(Node& node) {
  for (auto& [name, value] : node.attributes) {
    const auto* text = std::get_if<std::string>(&value);
    if (text != nullptr && !node.definition && std::ranges::count(kTypeAttributes, name) > 0)
      value = in_context(name, [&] { return to_onnx_type(type_called(*text)); });
  }
}

GraphDraft::GraphDraft(int64_t opset) : editor_({}, "_"), opset_(static_cast<int>(opset)) {
  require(opset >= 1 && opset <= 1000, "opset {} does not exist", opset);
}

const GraphDraft::Entry& GraphDraft::entry(const std::string& name) const {
  const auto found = entries_.find(name);
  require(found != entries_.end(), "'{}' was made in a branch or a loop that failed", name);
  return found->second;
}

const Tensor* GraphDraft::constant_called(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end() || !found->second.constant) return nullptr;
  return &editor_.graph.constants[*found->second.constant].tensor;
}

const Node* GraphDraft::producer_of(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end() || !found->second.node) return nullptr;
  return &editor_.graph.nodes[*found->second.node];
}

void GraphDraft::check_is_free(const std::string& name) const {
  require(!name.empty(), "a tensor's name is empty");
  require(is_utf8(name), "the name of tensor '{}' is not UTF-8", with_escapes(name));
  require(!entries_.contains(name), "tensor '{}' is defined twice", name);
}

void GraphDraft::check_is_in_scope(const std::string& name) const {
  require(std::ranges::count(open_scopes_, entry(name).scope) > 0,
          "'{}' was made in a branch or a loop, and can leave that only as a result", name);
}

size_t GraphDraft::begin_step(Names needs, int scope) {
  steps_.push_back(
      {editor_.graph.nodes.size(), editor_.graph.constants.size(), std::move(needs), scope});
  return steps_.size() - 1;
}

void GraphDraft::add_input(const TensorInfo& input) {
  check_is_free(input.name);
  require(open_scopes_.size() == 1, "a branch or a loop cannot add an input");
  Shape least;
  for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>())) {
    require(dimension.size.value_or(0) >= 0,
            "input '{}' has an extent of {}: give an open size a name, such as \"n\"", input.name,
            dimension.size.value_or(0));
    least.push_back(dimension.size.value_or(1));
  }
  element_count(least);
  entries_[editor_.add_input(input)] = {.facts = {input.type, input.shape}};
}

std::string GraphDraft::add_constant(const Tensor& tensor, const std::string& name) {
  if (!name.empty()) check_is_free(name);
  const Entry own = {.facts = facts_of(tensor),
                     .step = begin_step({}, 0),
                     .constant = editor_.graph.constants.size(),
                     .recipe_nodes = 0,
                     .is_made_up = name.empty()};
  return entries_.emplace(editor_.constant(tensor, name), own).first->first;
}

Graph GraphDraft::extract(const Names& outputs, int scope) const {
  Graph graph;
  std::set<size_t> needed;
  for (Names pending = outputs; !pending.empty();) {
    const std::optional<size_t> step = entry(pending.back()).step;
    pending.pop_back();
    if (step && steps_[*step].scope == scope && needed.insert(*step).second)
      pending.insert(pending.end(), steps_[*step].needs.begin(), steps_[*step].needs.end());
  }
  const Graph& all = editor_.graph;
  const Step end = {all.nodes.size(), all.constants.size()};
  for (const size_t step : needed) {
    const Step& next = step + 1 < steps_.size() ? steps_[step + 1] : end;
    for (size_t i = steps_[step].first_node; i < next.first_node; ++i)
      graph.nodes.push_back(all.nodes[i]);
    for (size_t i = steps_[step].first_constant; i < next.first_constant; ++i)
      graph.constants.push_back(all.constants[i]);
  }
  for (const std::string& name : outputs)
    graph.outputs.push_back({name, facts(name).type.value_or(DataType::F32), facts(name).shape});
  return graph;
}

Graph GraphDraft::finish(const std::vector<std::pair<std::string, std::string>>& outputs) const {
  require(open_scopes_.size() == 1, "a model cannot be built within a branch or a loop");
  Names tensors;
  for (const auto& [name, tensor] : outputs) {
    check_is_in_scope(tensor);
    tensors.push_back(tensor);
  }
  Graph graph = extract(tensors, 0);
  graph.inputs = inputs();
  // A result whose name was made up gets that of its first output. Any other is copied.
  std::map<std::string, std::string> renamed;
  std::set<std::string> seen;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [name, tensor] = outputs[i];
    require(seen.insert(name).second, "two outputs are called '{}'", name);
    if (name == tensor) continue;
    require(!name.empty(), "an output's name is empty");
    require(!entries_.contains(name), "output '{}' has the name of another tensor", name);
    graph.outputs[i].name = name;
    if (!entry(tensor).is_made_up || entry(tensor).constant ||
        !renamed.emplace(tensor, name).second)
      graph.nodes.push_back({"Identity", {tensor}, {name}});
  }
  for (Node& node : graph.nodes) {
    node.rename([&](const std::string& name) {
      const auto found = renamed.find(name);
      return found == renamed.end() ? name : found->second;
    });
  }
  return graph;
}

void GraphDraft::add_written_node(Node node) {
  node.opset = opset_;
  number_type_attributes(node);
  written_.push_back(editor_.graph.nodes.size());
  for (const std::string& name : node.outputs) entries_[name].node = written_.back();
  editor_.add_node(std::move(node));
}

void GraphDraft::add_written_model(const Graph& part, const Node& call) {
  inline_graph(editor_.graph, part, call);
}

Graph GraphDraft::finish_written(const Names& outputs) && {
  for (const size_t position : written_) {
    const Node& node = editor_.graph.nodes[position];
    in_context(node.describe(), [&] { check_statistics(*this, node); });
  }
  for (const std::string& name : outputs) editor_.add_output(name);
  return std::move(editor_.graph);
}

}  // namespace ocellus
