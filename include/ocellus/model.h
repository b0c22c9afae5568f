#pragma once

#include <ocellus/tensor.h>

#include <filesystem>
#include <map>

namespace ocellus {

struct Graph;
// These are in <ocellus/custom_operator.h>.
struct CustomOperator;
struct UnknownNode;

/// Shapes of inputs, by name.
using InputShapes = std::map<std::string, Shape, std::less<>>;

/// A validated model. It is immutable; copies are cheap, and any thread may use them.
class Model {
 public:
  /// Reads an .ocel file. The model keeps its weights when the file is replaced.
  static Model load(const std::filesystem::path& path);
  /// Copies the contents of an .ocel file, such as one that is linked into the program.
  static Model from_bytes(std::span<const std::byte> contents);
  /// Likewise, for a file that names operators of your own. It does not hold their code.
  static Model load(const std::filesystem::path& path,
                    const std::vector<CustomOperator>& operators);
  static Model from_bytes(std::span<const std::byte> contents,
                          const std::vector<CustomOperator>& operators);
  std::vector<std::byte> to_bytes() const;
  /// Writes an .ocel file. `path` is either left as it was, or replaced whole.
  void save(const std::filesystem::path& path) const;

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// The names of the first output's classes, or of a detector's, if they are stored.
  const std::vector<std::string>& labels() const;
  /// How many nodes there are of each operator.
  std::map<std::string, std::size_t> operator_counts() const;
  std::size_t weight_bytes() const;
  /// Those that with_outputs takes: the inputs, and then what the nodes give, in order.
  std::vector<std::string> tensor_names() const;
  /// There are none unless it was imported with `keeps_unknown_nodes`. A Session refuses any.
  std::vector<UnknownNode> unknown_nodes() const;
  /// The operators of your own that its nodes use.
  std::vector<CustomOperator> custom_operators() const;

  /// A model with these inputs' run-time dimensions fixed. It shares the weights.
  /// Straight from a TFLite file a model takes other sizes than it declares too, as in LiteRT.
  Model with_shapes(const InputShapes& shapes) const;
  /// A model that takes these constants as further inputs, with their types and shapes.
  Model with_inputs(const std::vector<std::string>& names) const;
  /// A model with these tensors as its outputs, which may be intermediate ones. The unknown nodes
  /// that they do not need are dropped.
  Model with_outputs(const std::vector<std::string>& names) const;
  /// A model whose nodes of these names have these definitions, in place of any earlier ones.
  Model with_operators(const std::vector<CustomOperator>& operators) const;
  /// Of one label more than there are classes, the first is dropped if it names a background
  /// class; otherwise they are refused.
  Model with_labels(std::vector<std::string> labels) const;

 private:
  friend struct ModelAccess;
  explicit Model(std::shared_ptr<const Graph> graph) : graph_(std::move(graph)) {}

  std::shared_ptr<const Graph> graph_;
};

}  // namespace ocellus
