// What --tile and --then make of a detector.
#pragma once

#include "tools/common/arguments.h"

namespace ocellus::cli {

/// Whether --then is given for a model that is still a bare network, or gives no boxes.
bool lacks_boxes_for_second(const Model& model, const ModelArguments& arguments);

/// Applies --then, and to a detector --tile.
Model with_stages(Model model, const ModelArguments& arguments);

}  // namespace ocellus::cli
