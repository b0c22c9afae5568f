// From the outputs of a run to each frame's Result.
#pragma once

#include <ocellus/media/result.h>

namespace ocellus::media {

/// Of one frame's outputs. It has no frame yet.
Result make_result(const Model& model, std::vector<Tensor> outputs, Tier tier);

/// Of a run on `count` frames. A list of boxes is parted by the output `frames`, and any other
/// output has a row for each frame.
std::vector<Result> share_results(const Model& model, const std::vector<Tensor>& outputs, Tier tier,
                                  std::int64_t count);

/// Drops the detections that have no track, and their rows of the outputs.
void keep_tracked(const Model& model, Result& result);

/// The best classes of each row of so many `classes`, with real numbers for quantised scores.
std::vector<std::vector<Category>> rank_rows(const TensorInfo& info, const Tensor& output,
                                             size_t classes, const std::vector<std::string>& labels,
                                             size_t count);

}  // namespace ocellus::media
