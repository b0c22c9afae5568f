// The groups of flags that the tools' command lines are made of.
#pragma once

#include <CLI/CLI.hpp>

#include "tools/common/arguments.h"

namespace ocellus::cli {

/// Those of both tools: shapes, preprocessing, detection, tiles and a second model.
void add_model_options(CLI::App& app, ModelArguments& model);
/// The words in the reverse order that the parser takes, with `--tile 512` as `--tile=512`.
std::vector<std::string> words_to_parse(int argc, char** argv);

void add_source_options(CLI::App& app, media::SourceOptions& source);
void add_tracking_options(CLI::App& app, media::StreamOptions& stream);

}  // namespace ocellus::cli
