#include "graph/import/onnx/sequences.h"

#include <algorithm>
#include <map>
#include <set>

namespace ocellus {
namespace {

/// The SplitToSequence that makes each sequence.
using Splits = std::map<std::string, onnx::Node>;

bool is_split(const onnx::Node& node) {
  return node.op_type() == "SplitToSequence" && node.input_size() > 0 && node.output_size() == 1;
}

void take_part(onnx::Node& node, const onnx::Node& split) {
  node.set_domain("ocellus");
  node.set_op_type("SplitPart");
  node.set_input(0, split.input(0));
  for (int i = 1; i < split.input_size(); ++i) node.add_input(split.input(i));
  node.mutable_attribute()->MergeFrom(split.attribute());
}

/// Adds to `read` the names that are still read.
void replace_reads(onnx::Graph& graph, Splits splits, std::set<std::string>& read) {
  for (const onnx::Node& node : graph.node()) {
    if (is_split(node)) splits[node.output(0)] = node;
  }
  for (onnx::Node& node : *graph.mutable_node()) {
    if (node.op_type() == "SequenceAt" && node.input_size() == 2 && splits.contains(node.input(0)))
      take_part(node, splits[node.input(0)]);
    if (!splits.empty()) read.insert(node.input().begin(), node.input().end());
    for (onnx::Attribute& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) replace_reads(*attribute.mutable_g(), splits, read);
    }
  }
  for (const onnx::ValueInfo& output : graph.output()) read.insert(output.name());
  auto& nodes = *graph.mutable_node();
  const auto is_unread = [&](const onnx::Node& node) {
    return is_split(node) && !read.contains(node.output(0));
  };
  nodes.erase(std::remove_if(nodes.begin(), nodes.end(), is_unread), nodes.end());
}

}  // namespace

void remove_split_sequences(onnx::Model& model) {
  std::set<std::string> read;
  replace_reads(*model.mutable_graph(), {}, read);
  onnx::OperatorSet& own = *model.add_opset_import();
  own.set_domain("ocellus");
  own.set_version(1);
}

}  // namespace ocellus
