// Makes a Model in code: docs/graph-builder.md.
//
//   GraphBuilder g;
//   const GraphValue x = g.input("x", DataType::F32, {1, "h", "w", 1});
//   const GraphValue small = g.op_many(2, "GaussianPyramid", {x})[1];
//   const Model model = g.build({{"y", small * 2 + 1}});
#pragma once

#include <ocellus/model.h>

#include <concepts>
#include <functional>
#include <iterator>
#include <variant>

namespace ocellus {

class GraphDraft;
class GraphOperand;

/// A tensor of a graph that is being built. Its signs add nodes, with NumPy's broadcasting and with
/// the meaning that they have in C++: `/` of integers truncates.
class GraphValue {
 public:
  /// As an operand, it leaves an optional input out.
  GraphValue() = default;

  std::string name() const;
  /// Absent in the few cases where only a run can tell.
  std::optional<DataType> type() const;
  /// Absent if even the rank is open.
  std::optional<std::vector<Dimension>> shape() const;

#define OCELLUS_SIGN(sign)                                                        \
  friend GraphValue operator sign(const GraphOperand& a, const GraphOperand& b) { \
    return combine(#sign, a, b);                                                  \
  }
  // clang-format off
  OCELLUS_SIGN(+) OCELLUS_SIGN(-) OCELLUS_SIGN(*) OCELLUS_SIGN(/) OCELLUS_SIGN(%)
  OCELLUS_SIGN(<) OCELLUS_SIGN(<=) OCELLUS_SIGN(>) OCELLUS_SIGN(>=) OCELLUS_SIGN(==) OCELLUS_SIGN(!=)
  OCELLUS_SIGN(&) OCELLUS_SIGN(|) OCELLUS_SIGN(^)
#undef OCELLUS_SIGN
  GraphValue operator-() const;
  // clang-format on
  /// Logical for bool, and bit by bit for integers, as `&`, `|` and `^` are.
  GraphValue operator~() const;

 private:
  friend struct BuilderAccess;
  static GraphValue combine(std::string_view sign, const GraphOperand& a, const GraphOperand& b);

  std::shared_ptr<GraphDraft> draft_;
  std::string name_;
};

/// "f32 [1, h, w, 3]"
std::string to_string(const GraphValue& value);

/// A number that has no element type yet.
struct PlainNumber {
  PlainNumber(std::same_as<bool> auto flag) : value(flag) {}
  PlainNumber(std::floating_point auto real) : value(static_cast<double>(real)) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  PlainNumber(T whole)
      : value(std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>{whole}) {}

  std::variant<bool, std::int64_t, std::uint64_t, double> value;
};

/// An input of a node. A tensor is copied into a constant. A number or a list of numbers becomes a
/// constant of the type that its place asks for, and it is an Error if it does not fit that type.
class GraphOperand {
 public:
  /// Leaves an optional input out.
  GraphOperand() = default;
  GraphOperand(GraphValue value) : value_(std::move(value)) {}
  GraphOperand(const TensorView& tensor) : elements_(Tensor(tensor)) {}
  GraphOperand(const Tensor& tensor) : elements_(tensor) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  GraphOperand(T number) : GraphOperand(std::vector<PlainNumber>{number}, Shape()) {}
  GraphOperand(std::initializer_list<PlainNumber> list) : GraphOperand(list, {std::ssize(list)}) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  GraphOperand(const std::vector<T>& list)
      : GraphOperand(std::vector<PlainNumber>(list.begin(), list.end()), {std::ssize(list)}) {}

 private:
  friend struct BuilderAccess;
  GraphOperand(const std::vector<PlainNumber>& numbers, const Shape& shape);

  GraphValue value_;
  std::optional<Tensor> elements_;
  bool is_plain_ = false;
};

struct GraphOperands : std::vector<GraphOperand> {
  using vector::vector;
  GraphOperands(const std::vector<GraphValue>& values) : vector(values.begin(), values.end()) {}
};

/// A number, a text, a list of either, a tensor, or a type as for Cast's `to`.
struct NodeAttribute {
  NodeAttribute(std::integral auto whole) : NodeAttribute({PlainNumber(whole)}, false) {}
  NodeAttribute(std::floating_point auto real) : NodeAttribute({PlainNumber(real)}, false) {}
  NodeAttribute(std::initializer_list<PlainNumber> list) : NodeAttribute(list, true) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  NodeAttribute(const std::vector<T>& list)
      : NodeAttribute(std::vector<PlainNumber>(list.begin(), list.end()), true) {}
  NodeAttribute(const char* text) : value(text) {}
  NodeAttribute(std::string text) : value(std::move(text)) {}
  NodeAttribute(std::vector<std::string> texts) : value(std::move(texts)) {}
  NodeAttribute(const TensorView& tensor) : value(Tensor(tensor)) {}
  NodeAttribute(DataType type) : value(std::string(name_of(type))) {}

  std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>, std::vector<float>,
               std::vector<std::string>, Tensor>
      value;

 private:
  NodeAttribute(const std::vector<PlainNumber>& numbers, bool is_list);
};
using NodeAttributes = std::map<std::string, NodeAttribute, std::less<>>;

/// An extent of an input: a number, or the name of a size that each run chooses.
struct InputExtent : Dimension {
  InputExtent(std::integral auto extent) : Dimension{static_cast<std::int64_t>(extent), {}} {}
  InputExtent(const char* open) : Dimension{{}, open} {}
  InputExtent(std::string open) : Dimension{{}, std::move(open)} {}
  InputExtent(Dimension dimension) : Dimension(std::move(dimension)) {}
};

/// What one iteration of a loop gives.
struct LoopStep {
  std::vector<GraphValue> state;        ///< For the next iteration.
  GraphValue go_on{};                   ///< One bool. If it is left out, only the count ends it.
  std::vector<GraphValue> collected{};  ///< Each is stacked along a new first axis.
};

/// A call that makes a mistake throws an Error, and adds nothing. Copies of a builder add to the
/// same graph, and one thread at a time may use them and their values.
class GraphBuilder {
 public:
  /// Its nodes follow ONNX's opset 23, or the one that is given.
  GraphBuilder();
  explicit GraphBuilder(int opset);

  GraphValue input(const std::string& name, DataType type, const std::vector<InputExtent>& shape);
  /// Each run chooses its rank too.
  GraphValue input(const std::string& name, DataType type);
  /// Copies a view. A constant with a name can be made an input by Model::with_inputs.
  GraphValue constant(const GraphOperand& elements, const std::string& name = "");
  /// Likewise, converted to `type`, which each element must fit.
  GraphValue constant(const GraphOperand& elements, DataType type, const std::string& name = "");

  /// A node of any operator of docs/operators.md, and its first result. `name` names both.
  GraphValue op(const std::string& op, const GraphOperands& inputs,
                const NodeAttributes& attributes = {}, const std::string& name = "");
  /// Likewise with this many results. The later ones are called NAME:1, NAME:2 and so on.
  std::vector<GraphValue> op_many(std::size_t outputs, const std::string& op,
                                  const GraphOperands& inputs,
                                  const NodeAttributes& attributes = {},
                                  const std::string& name = "");
  /// Lets op() and op_many() name an operator of your own: <ocellus/custom_operator.h>.
  void define(const CustomOperator& op);
  /// Another model as a node, which shares its weights. Its inner tensors are called NAME/...
  /// A model that takes a batch of one runs on each sample of a larger one.
  std::vector<GraphValue> call(const Model& model, const GraphOperands& inputs,
                               const std::string& name = "");

  using Branch = std::function<std::vector<GraphValue>()>;
  /// Each function is called once, now. A run computes only the branch that the one bool chooses.
  /// A branch may use earlier values, but its own can leave it only as its results.
  std::vector<GraphValue> if_else(const GraphOperand& condition, const Branch& then_branch,
                                  const Branch& else_branch);
  using LoopBody =
      std::function<LoopStep(const GraphValue& iteration, const std::vector<GraphValue>& state)>;
  /// At most `count` iterations, from `state` on. Gives the last state, and then what was
  /// collected. `body` is called once, now; `iteration` is an i64 that counts from 0.
  std::vector<GraphValue> loop(const GraphOperand& count, const GraphOperands& state,
                               const LoopBody& body);

  /// A model of all the inputs, and of what these outputs need. The builder can go on afterwards.
  Model build(const std::vector<std::pair<std::string, GraphValue>>& outputs) const;

 private:
  friend struct BuilderAccess;
  std::shared_ptr<GraphDraft> draft_;
};

}  // namespace ocellus
