// Several streams for one input of a model.
#pragma once

#include "tools/common/arguments.h"

namespace ocellus::cli {

bool has_several_streams(const RunArguments& arguments);

/// Prints a line of JSON for each frame of each. One that fails gets a line that says why, and the
/// others go on; it throws once all have ended.
void run_cameras(const RunArguments& arguments);

}  // namespace ocellus::cli
