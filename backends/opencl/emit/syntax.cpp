#include "backends/opencl/emit/syntax.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cmath>

#include "graph/base/text.h"

namespace ocellus::opencl {
namespace {

constexpr std::array<std::string_view, kDataTypeCount> kStorageTypes = {
    "half", "float", "double", "char", "short", "int",
    "long", "uchar", "ushort", "uint", "ulong", "uchar"};

bool is_narrow(DataType type) { return !is_float(type) && size_of(type) < 4; }

std::string held_as(DataType type, int64_t width) {
  return vector_of(is_narrow(type) ? "int" : storage_type(value_type(type)), width);
}

std::string convert(std::string_view type, const std::string& x, int64_t width) {
  return width == 1 ? fmt::format("({})({})", type, x)
                    : fmt::format("convert_{}{}({})", type, width, x);
}

/// Brings an int back into the range of a narrow type.
std::string spell_wrapped(DataType type, const std::string& x, int64_t width) {
  return is_narrow(type) ? convert("int", convert(storage_type(type), x, width), width) : x;
}

/// Signed overflow is undefined in OpenCL C, so integer arithmetic is done unsigned.
std::string wrapping(DataType type, std::string_view sign, const std::string& a,
                     const std::string& b, int64_t width) {
  const std::string bits = vector_of(size_of(type) == 8 ? "ulong" : "uint", width);
  return spell_wrapped(
      type,
      fmt::format("as_{0}(as_{1}({2}) {3} as_{1}({4}))", held_as(type, width), bits, a, sign, b),
      width);
}

std::string constant_like(DataType type, int64_t value, int64_t width) {
  return fmt::format("({})({})", held_as(type, width), value);
}

std::string spell_division(Op op, DataType type, const std::string& a, const std::string& b,
                           int64_t width) {
  // The divisor is replaced before it is used: a CPU traps on 0, and on the lowest value over -1.
  const std::string zero = constant_like(type, 0, width);
  const std::string minus_one =
      is_signed_integer(type) ? fmt::format("({} == {})", b, constant_like(type, -1, width)) : "0";
  const std::string divisor = fmt::format("(({} == {}) | {} ? {} : {})", b, zero, minus_one,
                                          constant_like(type, 1, width), b);
  if (op == Op::Rem) return fmt::format("{} % {}", a, divisor);
  return fmt::format("{} == {} ? {} : {} ? {} : {} / {}", b, zero, zero, minus_one,
                     wrapping(type, "-", zero, a, width), a, divisor);
}

std::string spell_shift(Op op, DataType type, const std::string& a, const std::string& b,
                        int64_t width) {
  const auto bits = static_cast<int64_t>(size_of(type) * 8);
  const std::string zero = constant_like(type, 0, width);
  const std::string in_range =
      fmt::format("({0} >= {1}) & ({0} < {2})", b, zero, constant_like(type, bits, width));
  if (op == Op::ShiftLeft)
    return fmt::format("{} ? {} : {}", in_range, wrapping(type, "<<", a, b, width), zero);
  return fmt::format("{0} ? {1} >> {2} : {1} >> {3} >> 1", in_range, a, b, bits - 1);
}

std::string spell_cast(const ExprNode& from, DataType to, std::string x, int64_t width) {
  if (to == DataType::Bool) return fmt::format("{} != ({})(0)", x, register_type(from, width));
  if (from.type == DataType::Bool && width > 1) x = "-" + x;
  if (is_float(from.type) && !is_float(to)) {
    const std::string saturated = fmt::format("convert_{}_sat({})", held_as(to, width), x);
    // NaN should convert to 0 by itself, but not every driver sees to that.
    return spell_wrapped(
        to, fmt::format("{0} == {0} ? {1} : {2}", x, saturated, constant_like(to, 0, width)),
        width);
  }
  return is_narrow(to) ? spell_wrapped(to, x, width) : convert(storage_type(to), x, width);
}

std::string spell_to_index(const ExprNode& node, const std::string& x, int64_t width) {
  const ExprNode& from = *node.operands[0];
  if (from.type == DataType::U8 && node.range.low <= 0 && node.range.high >= 255)
    return convert(width == 1 ? "index_t" : "int", x, width);
  const std::string type = register_type(from, width);
  const bool is_unsigned = !is_float(from.type) && !is_signed_integer(from.type);
  const int64_t low = is_unsigned ? std::max<int64_t>(node.range.low, 0) : node.range.low;
  // A float may not hold the upper end exactly, so that is applied again to the integer.
  const std::string clamped =
      fmt::format("{0} > ({1})({2}) ? ({0} < ({1})({3}) ? {0} : ({1})({3})) : ({1})({2})", x, type,
                  low, node.range.high);
  const std::string whole = convert(width == 1 ? "index_t" : "int", clamped, width);
  if (from.type != DataType::F32 || node.range.high <= (1 << 24)) return whole;
  return fmt::format("min({}, ({})({}))", whole, register_type(node, width), node.range.high);
}

std::string spell_sum(const ExprNode& node, const std::vector<std::string>& terms) {
  std::string text;
  const auto append = [&](int64_t coefficient, const std::string& magnitude) {
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (text.empty() && coefficient < 0) text = "-";
    text += magnitude;
  };
  for (size_t i = 0; i < terms.size(); ++i) {
    const int64_t factor = std::abs(node.coefficients[i]);
    append(node.coefficients[i], factor == 1 ? terms[i] : fmt::format("{} * {}", terms[i], factor));
  }
  if (node.integer != 0) append(node.integer, std::to_string(std::abs(node.integer)));
  return text;
}

/// Unsigned division is the cheaper, and the operand is not negative.
std::string spell_index_division(const std::string& x, bool is_remainder,
                                 const std::string& divisor, int64_t width) {
  return convert(
      width == 1 ? "index_t" : "int",
      fmt::format("{} {} {}", convert("uint", x, width), is_remainder ? '%' : '/', divisor), width);
}

std::string spell_unary(Op op, DataType type, const std::string& x, int64_t width) {
  static constexpr std::array kFunctions = {
      "floor", "ceil", "rint", "",     "sqrt", "exp",  "expm1", "log",  "log1p", "erf",   "sin",
      "cos",   "tan",  "asin", "acos", "atan", "sinh", "cosh",  "tanh", "asinh", "acosh", "atanh"};
  static_assert(kFunctions.size() ==
                static_cast<size_t>(Op::Atanh) - static_cast<size_t>(Op::Floor) + 1);
  if (op == Op::Not) {
    if (type == DataType::Bool) return (width == 1 ? "!" : "~") + x;
    return spell_wrapped(type, "~" + x, width);
  }
  if (op >= Op::Floor) {
    return fmt::format("{}({})",
                       kFunctions[static_cast<size_t>(op) - static_cast<size_t>(Op::Floor)], x);
  }
  if (is_float(type)) return op == Op::Neg ? "-" + x : fmt::format("fabs({})", x);
  const std::string zero = constant_like(type, 0, width);
  const std::string negated = wrapping(type, "-", zero, x, width);
  return op == Op::Neg ? negated : fmt::format("{0} < {1} ? {2} : {0}", x, zero, negated);
}

std::string_view sign_of(Op op) {
  switch (op) {
    case Op::Add: return "+";
    case Op::Sub: return "-";
    case Op::Mul: return "*";
    case Op::Div: return "/";
    case Op::And: return "&";
    case Op::Or: return "|";
    case Op::Xor: return "^";
    case Op::Less: return "<";
    case Op::LessEqual: return "<=";
    default: return "==";
  }
}

std::string pointee(const Access& access, int64_t count) {
  return fmt::format("{}{}{}", access.is_loose ? "loose_" : "", storage_type(access.type), count);
}

/// Splits the lanes of `access` into runs that one instruction can move.
template <class Action>
void for_each_run(const Access& access, const Action& action) {
  const bool neighbours = std::ssize(access.offsets) < access.lanes;
  for (int64_t first = 0; first < access.lanes;) {
    const auto count =
        neighbours ? static_cast<int64_t>(std::bit_floor<uint64_t>(access.lanes - first)) : 1;
    std::string offset = access.offsets[neighbours ? 0 : first];
    if (neighbours && first > 0) offset += fmt::format(" + {}", first);
    action(first, count, offset);
    first += count;
  }
}

}  // namespace

std::string_view storage_type(DataType type) { return kStorageTypes[static_cast<size_t>(type)]; }

std::string vector_of(std::string_view type, int64_t width) {
  return width == 1 ? std::string(type) : fmt::format("{}{}", type, width);
}

std::string register_type(const ExprNode& node, int64_t width) {
  if (!node.is_index) return held_as(node.type, width);
  return width == 1 ? "index_t" : vector_of("int", width);
}

int64_t width_for(int64_t lanes) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(lanes)); }

std::string swizzle(int64_t first, int64_t count) {
  return fmt::format(".s{}", std::string_view("0123456789abcdef").substr(first, count));
}

// As swizzles and selects. Of a list of single lanes, LLVM makes an instruction for each.
std::string spell_shuffle(DataType type, const std::vector<std::string>& names,
                          const Shape& picks) {
  const int64_t width = std::ssize(picks);
  const std::string_view mask = size_of(type) == 1 ? "char" : size_of(type) == 2 ? "short" : "int";
  std::string text;
  for (int64_t source = 0; source < std::ssize(names); ++source) {
    std::string own = names[source] + ".s";
    std::vector<std::string> is_own;
    for (const int64_t pick : picks) {
      own += swizzle(pick % width, 1).back();
      is_own.emplace_back(pick / width == source ? "-1" : "0");
    }
    text = text.empty() ? own
                        : fmt::format("({}{})({}) ? {} : {}", mask, width, join(is_own), own, text);
  }
  return text;
}

std::string spell_literal(const ExprNode& node) {
  std::string text = std::to_string(node.integer);
  if (is_float(node.type)) {
    if (!std::isfinite(node.real)) {
      const std::string_view sign = node.real < 0 ? "-" : "";
      return fmt::format("({})({}{})", storage_type(node.type), sign,
                         std::isnan(node.real) ? "NAN" : "INFINITY");
    }
    const bool single = node.type == DataType::F32;
    text = single ? fmt::format("{}", static_cast<float>(node.real)) : fmt::format("{}", node.real);
    if (text.find_first_of(".e") == std::string::npos) text += ".0";
    if (single) text += 'f';
  } else if (node.type == DataType::U64 || node.type == DataType::U32) {
    return fmt::format("{}{}", static_cast<uint64_t>(node.integer),
                       node.type == DataType::U64 ? "UL" : "U");
  } else if (!node.is_index) {
    const std::string_view suffix = node.type == DataType::I64 ? "L" : "";
    // The lowest value has no positive twin to negate.
    if (node.integer <= INT32_MIN) return fmt::format("({}{} - 1)", node.integer + 1, suffix);
    text += suffix;
  }
  return text[0] == '-' ? "(" + text + ")" : text;
}

std::string spell_binary(Op op, DataType type, const std::string& a, const std::string& b,
                         int64_t width) {
  if (type == DataType::Bool && (op == Op::Min || op == Op::Max))
    op = op == Op::Min ? Op::And : Op::Or;
  if (op == Op::Min) return fmt::format("{1} < {0} ? {1} : {0}", a, b);
  if (op == Op::Max) return fmt::format("{0} < {1} ? {1} : {0}", a, b);
  if (is_float(type)) {
    if (op == Op::Pow || op == Op::Rem)
      return fmt::format("{}({}, {})", op == Op::Pow ? "pow" : "fmod", a, b);
  } else if (op == Op::Div || op == Op::Rem) {
    return spell_division(op, type, a, b, width);
  } else if (op == Op::ShiftLeft || op == Op::ShiftRight) {
    return spell_shift(op, type, a, b, width);
  } else if (op == Op::Add || op == Op::Sub || op == Op::Mul) {
    return wrapping(type, sign_of(op), a, b, width);
  }
  return fmt::format("{} {} {}", a, sign_of(op), b);
}

std::string spell_operation(const ExprNode& node, const std::vector<std::string>& operands,
                            int64_t width) {
  const std::string& x = operands[0];
  const ExprNode& first = *node.operands[0];
  switch (node.op) {
    case Op::Select: return fmt::format("{} ? {} : {}", x, operands[1], operands[2]);
    case Op::Cast: return spell_cast(first, node.type, x, width);
    case Op::ToIndex: return spell_to_index(node, x, width);
    case Op::Sum: return spell_sum(node, operands);
    case Op::FloorDiv:
    case Op::Mod:
      return spell_index_division(x, node.op == Op::Mod, fmt::format("{}U", node.integer), width);
    default:
      if (operands.size() == 1) return spell_unary(node.op, node.type, x, width);
      if (node.is_index && (node.op == Op::Div || node.op == Op::Rem))
        return spell_index_division(x, node.op == Op::Rem, convert("uint", operands[1], width),
                                    width);
      if (node.is_index && node.op == Op::Mul) return fmt::format("{} * {}", x, operands[1]);
      return spell_binary(node.op, first.type, x, operands[1], width);
  }
}

std::string spell_stored(const Access& access) {
  const bool is_half = access.type == DataType::F16;
  const std::string_view element = storage_type(value_type(access.type));
  const int64_t width = width_for(access.lanes);
  std::vector<std::string> runs;
  for_each_run(access, [&](int64_t, int64_t count, const std::string& offset) {
    const std::string pointer = fmt::format("t{} + ({})", access.tensor, offset);
    if (is_half && access.is_aligned && (count == 4 || count == 8)) {
      runs.push_back(fmt::format("LOAD_HALVES{}({})", count, pointer));
    } else if (is_half) {
      runs.push_back(count == 1 ? fmt::format("vload_half(0, {})", pointer)
                                : fmt::format("LOAD_LOOSE_HALVES({}, {})", count, pointer));
    } else if (count == 1) {
      runs.push_back(fmt::format("t{}[{}]", access.tensor, offset));
    } else if (access.is_aligned || access.is_loose) {
      runs.push_back(fmt::format("*(__global const {}*)({})", pointee(access, count), pointer));
    } else {
      runs.push_back(fmt::format("vload{}(0, {})", count, pointer));
    }
  });
  runs.insert(runs.end(), width - access.lanes, fmt::format("({})0", element));
  return runs.size() == 1 ? runs[0] : fmt::format("({}{})({})", element, width, join(runs));
}

std::string spell_load(const Access& access) {
  std::string text = spell_stored(access);
  if (is_narrow(access.type)) text = convert("int", text, width_for(access.lanes));
  return access.type == DataType::Bool ? text + " != 0" : text;
}

std::vector<std::string> spell_store(const Access& access, const std::string& value) {
  const std::string_view element = storage_type(access.type);
  const int64_t width = width_for(access.lanes);
  std::vector<std::string> statements;
  for_each_run(access, [&](int64_t first, int64_t count, const std::string& offset) {
    std::string part = count == width ? value : value + swizzle(first, count);
    if (access.type == DataType::Bool) part += " & 1";
    if (is_narrow(access.type)) part = convert(element, part, count);
    const std::string pointer = fmt::format("t{} + ({})", access.tensor, offset);
    if (access.type == DataType::F16 && access.is_aligned && (count == 4 || count == 8)) {
      statements.push_back(fmt::format("STORE_HALVES{}({}, {});", count, part, pointer));
    } else if (access.type == DataType::F16) {
      statements.push_back(
          count == 1 ? fmt::format("vstore_half_rte({}, 0, {});", part, pointer)
                     : fmt::format("STORE_LOOSE_HALVES({}, {}, {});", count, part, pointer));
    } else if (count == 1) {
      statements.push_back(fmt::format("t{}[{}] = {};", access.tensor, offset, part));
    } else if (!access.streams_if.empty() && count * size_of(access.type) >= 16) {
      statements.push_back(fmt::format("STREAM_IF({}, {}{}, {}, {});", access.streams_if, element,
                                       count, part, pointer));
    } else if (access.is_aligned || access.is_loose) {
      statements.push_back(
          fmt::format("*(__global {}*)({}) = {};", pointee(access, count), pointer, part));
    } else {
      statements.push_back(fmt::format("vstore{}({}, 0, {});", count, part, pointer));
    }
  });
  return statements;
}

}  // namespace ocellus::opencl
