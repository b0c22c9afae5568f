// Several streams for one input of a model.
#pragma once

#include "tools/run_model/inputs.h"
#include "tools/run_model/output_folder.h"

namespace ocellus::cli {

bool has_several_streams(const GivenInputs& inputs);

/// Prints a line of JSON for each frame of each. One that fails gets a line that says why, and the
/// others go on; it throws once all have ended.
void run_cameras(const Model& opened, const GivenInputs& inputs, const RunArguments& arguments,
                 OutputFolder& folder);

}  // namespace ocellus::cli
