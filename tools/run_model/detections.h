// A detector's outputs, box by box.
#pragma once

#include <ocellus/model.h>

#include <array>

namespace ocellus::cli {

struct Detected {
  std::int64_t kind = 0;
  std::string label;  ///< Empty if there is none.
  double score = 0;
  std::array<double, 4> box{};  ///< x0, y0, x1, y1.
  std::vector<std::vector<double>> points;

  std::string name() const { return label.empty() ? "class " + std::to_string(kind) : label; }
};

std::vector<Detected> list_detections(const std::vector<TensorInfo>& infos,
                                      const std::vector<Tensor>& outputs,
                                      const std::vector<std::string>& labels);

}  // namespace ocellus::cli
