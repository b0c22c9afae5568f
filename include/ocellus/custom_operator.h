// Operators of your own: docs/custom-operators.md.
//
//   const CustomOperator scale{.name = "com.example.Scale",
//                              .attributes = {{"factor", 1.0F}},
//                              .kernel = "y[item] = x[item] * factor;"};
//   const Model model = import_model("model.onnx", {.operators = {scale}});
#pragma once

#include <ocellus/error.h>
#include <ocellus/model.h>

#include <functional>
#include <variant>

namespace ocellus {

using AttributeValue = std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>,
                                    std::vector<float>, std::vector<std::string>, Tensor>;

struct AttributeValues : std::map<std::string, AttributeValue, std::less<>> {
  using map::map;

  /// Throws if there is no such attribute, or T is not its type.
  template <class T>
  const T& get(const std::string& name) const {
    const auto found = find(name);
    if (found != end() && std::holds_alternative<T>(found->second))
      return std::get<T>(found->second);
    throw Error(ErrorCode::InvalidModel,
                "attribute '" + name + (found == end() ? "' is missing" : "' has another type"));
  }
};

/// What the nodes of one name compute. It has a body; or else a kernel, a function or both.
struct CustomOperator {
  /// DOMAIN.TYPE for an ONNX file's node, and tflite.NAME for a TFLite file's.
  std::string name;

  /// The shape rule of a kernel or a function, as in "x: f32 [n, c, h, w]" and
  /// "y: f32 [n, c, 2 * h, 2 * w]". An input without a type or a shape takes any, and an output
  /// without them has the first input's.
  std::vector<std::string> inputs = {"x"};
  std::vector<std::string> outputs = {"y"};

  /// Those that a node may have, with their defaults. It is refused if it has any other.
  AttributeValues attributes{};
  /// Likewise without defaults.
  std::vector<std::string> required_attributes{};

  /// Gives the model that stands in a node's place. It is called once for each node.
  std::function<Model(const AttributeValues&)> body{};

  /// Statements of OpenCL C, which run once for each `item`.
  std::string kernel{};
  /// Functions and macros that the kernel uses.
  std::string helpers{};
  /// How many items there are, as in "n * h". By default, one for each element of the first output.
  std::string items{};
  /// If not 0, so many neighbouring items form a work-group, and their count is rounded up to that.
  std::int64_t group_size = 0;

  /// Gives the outputs. Each session calls it on the thread that runs the session.
  std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs, const AttributeValues&)>
      function{};
};

/// A node whose operator is neither one of Ocellus's nor one that you have given.
struct UnknownNode {
  std::string op;
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  AttributeValues attributes;
};

}  // namespace ocellus
