#include "backends/opencl/emit/custom_kernel.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "backends/opencl/driver/embedded.h"
#include "backends/opencl/emit/source.h"
#include "backends/opencl/emit/syntax.h"
#include "graph/base/fail.h"
#include "graph/base/text.h"
#include "graph/interpreter/row_evaluator.h"
#include "graph/planner/memory.h"
#include "graph/primitives/call_site.h"

namespace ocellus::opencl {
namespace {

constexpr int64_t kUsualCustomGroup = 64;
/// On a CPU a work-group is one loop over many items, which the compiler can vectorise. A core gets
/// several, in case some take longer.
constexpr int64_t kCustomLoopsOfCore = 8;

/// An attribute's name, as a name of C.
std::string spell_attribute(std::string name) {
  constexpr std::string_view kTaken =
      " auto bool break case char const constant continue default do double else enum extern false "
      "float for generic global goto half if inline int item kernel local long pipe private "
      "register restrict return short signed sizeof static struct switch true typedef uchar uint "
      "ulong union unsigned ushort void volatile while ";
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  for (char& c : name) {
    if (!is_digit(c) && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')) c = '_';
  }
  if (name.empty() || is_digit(name[0])) return "_" + name;
  return kTaken.find(" " + name + " ") != std::string_view::npos ? name + "_" : name;
}

/// Nothing for a list of texts. A text is its bytes, and integers are i32 where they all fit.
std::optional<Tensor> numbers_of_attribute(const AttributeValue& value) {
  const auto integers = [](const Shape& shape, const Shape& all) {
    const bool fit = std::ranges::all_of(all, std::in_range<std::int32_t, int64_t>);
    return make_integer_tensor(fit ? DataType::I32 : DataType::I64, shape, all);
  };
  if (const auto* one = std::get_if<int64_t>(&value)) return integers({}, {*one});
  if (const auto* all = std::get_if<Shape>(&value)) return integers({std::ssize(*all)}, *all);
  if (const auto* one = std::get_if<float>(&value)) return Tensor(TensorView(one, {}));
  if (const auto* all = std::get_if<std::vector<float>>(&value))
    return Tensor(TensorView(all->data(), {std::ssize(*all)}));
  if (const auto* text = std::get_if<std::string>(&value))
    return Tensor(TensorView(DataType::I8, text->data(), {std::ssize(*text)}));
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  return std::nullopt;
}

/// In some drivers INFINITY and NAN are no constant expressions.
std::string spell_initialiser(const ExprNode& literal) {
  if (!is_float(literal.type) || std::isfinite(literal.real)) return spell_literal(literal);
  return fmt::format("{}.0f / 0.0f", std::isnan(literal.real) ? 0 : literal.real < 0 ? -1 : 1);
}

class CustomWriter {
 public:
  CustomWriter(const Work& work, Kernel& kernel)
      : target_(work.target), call_(*work.primitive.custom_call()), kernel_(kernel) {}

  void write() {
    const int64_t asked = custom_.group_size;
    const int64_t most = target_.device.groups.max_size;
    if (asked > most) {
      fail(ErrorCode::Unsupported,
           "{}: its group_size is {}, and the device runs that kernel in groups of at most {}",
           site_.node, asked, most);
    }
    const bool loops = asked == 0 && target_.has_cpu_style();
    const int64_t size = asked > 0 ? asked : loops ? 1 : std::min(kUsualCustomGroup, most);
    const Extent& items = call_.numbers[kCallItems];
    const Extent groups =
        loops ? Extent(kCustomLoopsOfCore * target_.device.compute_units) : ceil_div(items, size);
    kernel_.groups = groups * call_.numbers[kCallSamples];
    kernel_.needs.group_size = size;
    kernel_.description = "custom kernel";

    declare_names();
    // A kernel with work-groups may declare local memory, which only an entry point can.
    const std::string statements =
        names_.finish() + "#line 1 \"kernel\"\n" + custom_.kernel + "\n\n";
    const std::string entry = entry_point(groups, loops, asked > 0 ? statements : "");
    kernel_.source = "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n";
    if (target_.quirks.compiler.ends_long_loops) {
      kernel_.source += fmt::format("#define INLINE static\n{}#undef INLINE\n",
                                    embedded_file("driver/loop_watch.cl"));
    }
    kernel_.source += globals_.finish() + "#line 1 \"helpers\"\n" + custom_.helpers + "\n\n";
    if (asked == 0) {
      kernel_.source += fmt::format(
          "static inline __attribute__((always_inline)) void ocellus_item(const int item, const "
          "int ocellus_sample, {}) {{\n{}}}\n",
          list_parameters(true), statements);
    }
    kernel_.source += entry;
  }

 private:
  /// A literal, or else a parameter.
  std::string spell(const Extent& number) {
    if (number.is_fixed()) return std::to_string(number.present());
    std::vector<Expr>& sizes = kernel_.sizes;
    const auto position = std::ranges::find(sizes, number.size()) - sizes.begin();
    if (position == std::ssize(sizes)) sizes.push_back(number.size());
    return fmt::format("ocellus_size{}", position);
  }

  static std::string address_of(size_t argument) {
    return fmt::format("ocellus_buffer{0} + (size_t)ocellus_offset{0} * {1}", argument,
                       kPoolAlignment);
  }

  std::string list_parameters(bool has_types) const {
    std::vector<std::string> all;
    const auto add = [&](std::string_view type, std::string_view name, size_t number) {
      all.push_back(fmt::format("{}ocellus_{}{}", has_types ? type : "", name, number));
    };
    for (size_t i = 0; i < kernel_.arguments.size(); ++i)
      add(i == 0 ? "__global char* restrict " : "__global const char* restrict ", "buffer", i);
    for (size_t i = 0; i < kernel_.arguments.size(); ++i) add("uint ", "offset", i);
    for (size_t i = 0; i < kernel_.sizes.size(); ++i) add("int ", "size", i);
    return join(all);
  }

  std::string_view spell_type(DataType type) {
    kernel_.needs.doubles = kernel_.needs.doubles || type == DataType::F64;
    return storage_type(type);
  }

  void declare_tensor(const CallTensor& tensor, bool is_output) {
    globals_.line("typedef {} {}_type;", spell_type(tensor.type), tensor.name);
    const std::string pointer =
        fmt::format("__global {}{}_type*", is_output ? "" : "const ", tensor.name);
    std::string address = "0";
    if (is_output || tensor.input) {
      address = fmt::format("{} + ({} + (size_t)ocellus_sample * {}) * {}",
                            address_of(tensor.input ? 1 + *tensor.input : 0),
                            spell(call_.numbers[tensor.offset_at()]),
                            spell(call_.numbers[tensor.step_at()]), tensor.unit_bytes);
    }
    names_.line("{0} const {1} = ({0})({2});", pointer, tensor.name, address);
    std::vector<std::string> shape;
    for (size_t axis = 0; axis < tensor.rank; ++axis)
      shape.push_back(spell(call_.numbers[tensor.extent_at(axis)]));
    if (shape.empty()) shape = {"1"};
    names_.line("const int {0}_rank = {1}, {0}_size = {2}, {0}_shape[] = {{{3}}};", tensor.name,
                tensor.rank, join(shape, " * "), join(shape));
  }

  void declare_attribute(const std::string& name, const Tensor& numbers) {
    const std::string_view type = spell_type(value_type(numbers.type()));
    std::string elements;
    for (int64_t i = 0; i < element_count(numbers.shape()); ++i)
      elements += spell_initialiser(*element_of(numbers, i)) + ", ";
    if (numbers.shape().empty()) return names_.line("const {} {} = {{{}}};", type, name, elements);
    // The last 0 ends a text, and C has no empty array.
    globals_.line("__constant {} ocellus_list_{}[] = {{{}0}};", type, name, elements);
    names_.line("__constant {0}* const {1} = ocellus_list_{1};", type, name);
    names_.line("const int {}_size = {};", name, numbers.size());
  }

  void declare_names() {
    for (const auto& [name, type] : site_.types)
      globals_.line("typedef {} {};", spell_type(type), name);
    for (const CallTensor& input : site_.inputs) declare_tensor(input, /*is_output=*/false);
    for (const CallTensor& output : site_.outputs) declare_tensor(output, /*is_output=*/true);
    for (const auto& [name, position] : site_.sizes)
      names_.line("const int {} = {};", name, spell(call_.numbers[position]));
    for (const auto& [name, value] : site_.attributes) {
      if (const std::optional<Tensor> numbers = numbers_of_attribute(value))
        declare_attribute(spell_attribute(name), *numbers);
    }
  }

  /// `groups` are those of one sample. Without `statements` it calls ocellus_item.
  std::string entry_point(const Extent& groups, bool loops, const std::string& statements) {
    const int64_t size = kernel_.needs.group_size;
    Source body;
    // Only an item's number takes in a launch's offset.
    body.line("const uint ocellus_groups = {}, ocellus_items = {};", spell(groups),
              spell(call_.numbers[kCallItems]));
    body.line("const int ocellus_sample = get_global_id(0) / {} / ocellus_groups;", size);
    body.line("const uint ocellus_place = get_global_id(0) % (ocellus_groups * {});", size);
    if (call_.inputs.size() > site_.count_input) {
      body.line("if (ocellus_sample >= *(__global const int*)({})) return;",
                address_of(1 + site_.count_input));
    }
    if (!statements.empty()) {
      body.line("const int item = ocellus_place;\n{}", statements);
    } else if (loops) {
      body.line("const ulong ocellus_start = (ulong)ocellus_items * ocellus_place;");
      body.line("const int ocellus_end = (ocellus_start + ocellus_items) / ocellus_groups;");
      body.line("for (int item = ocellus_start / ocellus_groups; item < ocellus_end; ++item)");
    } else {
      body.line("const int item = ocellus_place;\nif (item < ocellus_items)");
    }
    if (statements.empty())
      body.line("  ocellus_item(item, ocellus_sample, {});", list_parameters(false));
    const bool watches = target_.quirks.compiler.ends_long_loops;
    if (watches) body.line("watch_loops(ocellus_watch);");
    return fmt::format(
        "__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void {}({}{}) {{\n{}}}\n", size,
        kCustomEntryPoint, list_parameters(true),
        watches ? ", volatile __global uint* ocellus_watch" : "", body.finish());
  }

  const Target& target_;
  const CustomCall& call_;
  const CallSite& site_ = *call_.site;
  const CustomOperator& custom_ = *site_.custom;
  Kernel& kernel_;
  Source globals_;
  Source names_;  ///< Those that the user's statements may use.
};

}  // namespace

Kernel emit_custom_call(const Work& work) {
  const CustomCall& call = *work.primitive.custom_call();
  Kernel kernel{.arguments = {work.primitive.output}, .description = "function on the host"};
  kernel.arguments.insert(kernel.arguments.end(), call.inputs.begin(), call.inputs.end());
  if (call.site->custom->kernel.empty()) {
    for (const Extent& number : call.numbers) kernel.sizes.push_back(index(number));
  } else {
    CustomWriter(work, kernel).write();
  }
  return kernel;
}

std::string with_users_lines(std::string log, const std::string& source) {
  constexpr std::string_view kDirective = "#line 1 \"";
  std::istringstream lines(source);
  std::string part;
  int number = 0;
  int start = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (line.starts_with(kDirective)) {
      part = line.substr(kDirective.size(), line.size() - kDirective.size() - 1);
      start = number;
    }
    const std::string place = fmt::format("<kernel>:{}:", number);
    for (size_t at = log.find(place); !part.empty() && at != std::string::npos;
         at = log.find(place, at + 1))
      log.replace(at, place.size(), fmt::format("{}:{}:", part, number - start));
  }
  return log;
}

}  // namespace ocellus::opencl
