#include "graph/builder/signs.h"

#include "graph/base/fail.h"

namespace ocellus {

std::string add_sign(GraphDraft& draft, std::string_view sign, const DraftOperand& a,
                     const DraftOperand& b) {
  const auto add = [&](const std::string& op, const DraftOperands& operands,
                       const Attributes& attributes = {}) {
    return draft.add_node({.op = op, .attributes = attributes}, operands)[0];
  };
  const std::optional<DataType> type = draft.facts(a.name.empty() ? b.name : a.name).type;
  const bool is_whole = type && !is_float(*type);
  if (sign == "!=") return add("Not", {{add("Equal", {a, b})}});
  if (sign == "%") return add("Mod", {a, b}, {{"fmod", int64_t{1}}});
  if (sign == "truediv") {
    require(!is_whole, "/ would drop the fraction of {}: use //, or Cast to a float first",
            name_of(type.value_or(DataType::F32)));
    return add("Div", {a, b});
  }
  if (sign == "floordiv") {
    require(type.has_value(), "only a run can tell the tensor's type, so Cast it before //");
    if (is_whole && !is_signed_integer(*type)) return add("Div", {a, b});
    // Div truncates, so it is given a multiple. For floats this is NumPy's way too, by which 1 //
    // 0.1 is 9 and agrees with 1 % 0.1.
    if (!is_whole)
      return add("Round", {{add("Div", {{add("Sub", {a, {add("Mod", {a, b})}})}, b})}});
    const std::string is_inexact =
        add("Not",
            {{add("Equal", {{add("Mod", {a, b})}, {add("Mod", {a, b}, {{"fmod", int64_t{1}}})}})}});
    return add("Sub", {{add("Div", {a, b})},
                       {add("Cast", {{is_inexact}}, {{"to", to_onnx_type(*type)}})}});
  }
  const std::string bitwise = type == DataType::Bool ? "" : "Bitwise";
  const std::map<std::string_view, std::string> nodes = {
      {"+", "Add"},           {"-", "Sub"},
      {"*", "Mul"},           {"/", "Div"},
      {"<", "Less"},          {"<=", "LessOrEqual"},
      {">", "Greater"},       {">=", "GreaterOrEqual"},
      {"==", "Equal"},        {"mod", "Mod"},
      {"pow", "Pow"},         {"matmul", "MatMul"},
      {"&", bitwise + "And"}, {"|", bitwise + "Or"},
      {"^", bitwise + "Xor"}};
  return add(nodes.at(sign), {a, b});
}

std::string add_complement(GraphDraft& draft, const std::string& x) {
  return draft.add_node({draft.facts(x).type == DataType::Bool ? "Not" : "BitwiseNot"}, {{x}})[0];
}

}  // namespace ocellus
