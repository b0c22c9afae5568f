#include "tools/run_model/given_inputs.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "runtime/import/frames.h"
#include "runtime/media/sources/addresses.h"
#include "runtime/model_access.h"

namespace ocellus::cli {
namespace {

bool can_be_given(const Model& model, const std::string& name) {
  const Graph& graph = ModelAccess::graph(model);
  return std::ranges::count(graph.inputs, name, &TensorInfo::name) > 0 ||
         std::ranges::count(graph.constants, name, &Constant::name) > 0 ||
         std::ranges::count(find_frame_inputs(graph), name, &FrameInput::name) > 0;
}

bool is_there(const std::string& path) {
  std::error_code ignored;
  return path == "-" || (media::is_address(path) && path.find("://") < path.find('=')) ||
         std::filesystem::exists(path, ignored);
}

GivenInput split_input(const std::string& text, const Model& model) {
  GivenInputs readings = {{"", text}};
  for (size_t at = text.find('='); at < text.find("://"); at = text.find('=', at + 1))
    readings.push_back({text.substr(0, at), text.substr(at + 1)});
  const auto is_known = [&](const GivenInput& reading) {
    return reading.name.empty() || can_be_given(model, reading.name);
  };
  GivenInputs found = readings;
  std::erase_if(found, [](const GivenInput& reading) { return !is_there(reading.path); });
  if (found.empty()) {
    require(text.find('@', text.find(':')) == std::string::npos,
            "an input is neither a file nor an address; a camera's starts with rtsp://");
    // The reading that gives the most useful error: of a missing file, or else of a wrong name.
    const auto longest = std::find_if(readings.rbegin(), readings.rend(), is_known);
    return longest->name.empty() && readings.size() > 1 ? readings[1] : *longest;
  }
  // Preprocessing may yet add inputs, for the planes of a frame.
  if (std::ranges::none_of(found, is_known)) return found[0];
  std::erase_if(found, std::not_fn(is_known));
  if (found.size() == 1) return found[0];
  const auto spelled = [](const GivenInput& reading) {
    return (reading.name.empty() ? "" : reading.name + "=") +
           (std::filesystem::path(".") / reading.path).string();
  };
  fail(ErrorCode::InvalidInput, "-i {} can mean two files: write {} or {}", text, spelled(found[0]),
       spelled(found[1]));
}

}  // namespace

GivenInputs split_inputs(const std::vector<std::string>& texts, const Model& model,
                         const MaskedCommandLine& command) {
  GivenInputs inputs;
  for (const std::string& text : texts) {
    GivenInput& input = inputs.emplace_back(split_input(text, model));
    if (media::is_address(input.path)) input.address = command.unmasked(input.path);
  }
  return inputs;
}

}  // namespace ocellus::cli
