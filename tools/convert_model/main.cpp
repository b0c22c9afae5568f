#include "graph/fail.h"
#include "graph/files.h"
#include "tools/cli/common.h"

namespace ocellus::cli {
namespace {

void convert(const ConvertArguments& arguments) {
  std::error_code ignored;
  require(lower_case_extension(arguments.output) == ".ocel" ||
              !std::filesystem::equivalent(arguments.model.path, arguments.output, ignored),
          "{}: the output would replace the input; name it .ocel", arguments.output);
  Model model = open_model(arguments.model);
  if (const auto& preprocessing = arguments.model.preprocessing) {
    model =
        in_context(arguments.model.path, [&] { return with_preprocessing(model, *preprocessing); });
  }
  model.save(arguments.output);
  fmt::print("{}wrote    {} ({} of weights)\n", describe_interface(model), arguments.output,
             format_bytes(static_cast<double>(model.weight_bytes())));
}

}  // namespace
}  // namespace ocellus::cli

int main(int argc, char** argv) {
  using namespace ocellus::cli;
  const auto parsed = parse_convert_arguments(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  return run_tool("convert-model", [&] { convert(std::get<ConvertArguments>(parsed)); });
}
