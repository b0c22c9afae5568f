#include "tools/cli/common.h"

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "graph/fail.h"

namespace ocellus::cli {

std::optional<std::pair<std::string, Shape>> parse_shape_argument(const std::string& text) {
  const size_t equals = text.rfind('=');
  const bool named = equals != std::string::npos;
  const char* end = text.data() + text.size();
  Shape shape;
  for (const char* at = text.data() + (named ? equals + 1 : 0); at != end;) {
    if (!shape.empty() && std::string_view("x,").find(*at++) == std::string_view::npos)
      return std::nullopt;
    const auto [next, error] = std::from_chars(at, end, shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) return std::nullopt;
    at = next;
  }
  return std::pair(named ? text.substr(0, equals) : "", shape);
}

Model open_model(const ModelArguments& arguments) {
  const Model model = import_model(arguments.path);
  return in_context(arguments.path, [&] {
    InputShapes shapes;
    for (const std::string& text : arguments.shapes) {
      auto [name, shape] = parse_shape_argument(text).value_or(std::pair<std::string, Shape>());
      if (name.empty()) {
        require(model.inputs().size() == 1, "--shape {} needs an input's name, as in NAME={}", text,
                text);
        name = model.inputs()[0].name;
      }
      require(shapes.emplace(name, shape).second, "--shape is given twice for '{}'", name);
    }
    if (arguments.tensors.empty()) return model.with_shapes(shapes);
    std::vector<std::string> outputs;
    for (const TensorInfo& output : model.outputs()) outputs.push_back(output.name);
    outputs.insert(outputs.end(), arguments.tensors.begin(), arguments.tensors.end());
    return model.with_outputs(outputs).with_shapes(shapes);
  });
}

int run_tool(std::string_view tool, const std::function<void()>& action) {
  std::string message;
  try {
    action();
    if (std::fflush(stdout) == 0) return 0;
    message = "cannot write to standard output";
  } catch (const std::bad_alloc&) {
    message = "out of memory";
  } catch (const std::exception& error) {
    message = error.what();
  }
  fmt::print(stderr, "{}: {}\n", tool, printable(message));
  return kExitFailure;
}

std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(
      shown, [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7f; }, '?');
  return shown;
}

std::string format_bytes(double bytes) {
  if (bytes < 1e3) return fmt::format("{} bytes", bytes);
  if (bytes < 1e6) return fmt::format("{:.1f} kB", bytes / 1e3);
  return bytes < 1e9 ? fmt::format("{:.2f} MB", bytes / 1e6)
                     : fmt::format("{:.2f} GB", bytes / 1e9);
}

std::string describe_interface(const Model& model) {
  std::string text;
  for (const TensorInfo& input : model.inputs())
    text += fmt::format("input    {}: {}\n", input.name, to_string(input));
  for (const TensorInfo& output : model.outputs())
    text += fmt::format("output   {}: {}\n", output.name, to_string(output));
  return printable(text);
}

}  // namespace ocellus::cli
