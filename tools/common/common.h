// What both tools do.
#pragma once

#include <functional>

#include "tools/common/arguments.h"

namespace ocellus::cli {

/// "[NAME=]1x3x224x224" taken apart; nothing if it has another form.
std::optional<std::pair<std::string, Shape>> parse_shape_argument(const std::string& text);

/// The extent of the last axis that is longer than 1, as in [N, 1000] and [N, 1000, 1, 1].
size_t count_classes(const Shape& shape);

/// Applies the preprocessing flags to these inputs, or with none named to every image input.
/// `source` is for frames that are at hand, and overrides --source.
Model apply_preprocessing(const Model& model, const ModelArguments& arguments,
                          const std::vector<std::string>& inputs = {},
                          const std::optional<FrameSource>& source = {});

/// Imports the model and applies --shape, --tensor and the flags of detection, but not the source,
/// nor any other model's preprocessing. A detector gets --labels and --classes. Where those flags
/// make a detector of a bare network, `arguments` becomes as if --detect had named its family.
Model open_model(ModelArguments& arguments);

/// What open_model gave, as a detector, which `flag` needs. Throws, with what to pass, if it is
/// neither that nor a network of a certain family. `arguments` changes as in open_model.
Model as_detector_for(std::string_view flag, const Model& opened, ModelArguments& arguments);

/// For a model that is about to be given pictures. It becomes a detector likewise if its family is
/// certain, and neither its file nor a flag says how to scale a picture for it.
Model as_detector_if_bare(const Model& opened, ModelArguments& arguments);

/// Applies --class-map, and --labels if the first output may be a class map. Throws if the labels
/// do not fit that.
Model with_map_flags(const Model& model, const ModelArguments& arguments);

/// Runs `action`, and turns a failure into a message on standard error and an exit status. The
/// library's warnings and the progress of long waits go there too. Ctrl-C ends the process.
int run_tool(std::string_view tool, const std::function<void()>& action);

/// `text` as valid UTF-8 without control characters, so that a name from a model cannot drive the
/// terminal.
std::string printable(std::string_view text);

/// "1.27 MB"
std::string format_bytes(double bytes);

/// A line for each input and output.
std::string describe_interface(const Model& model);

}  // namespace ocellus::cli
