// What CropResize and WarpAffine both take: an image, a region of it for each crop, and a batch
// index.
#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

struct Crops {
  Value image;
  Value regions;
  Operand batch_index;
  Extents shape;  ///< Of the result.
  Expr outside;   ///< The extrapolation value.
  bool nearest = false;
  bool cubic = false;

  /// The numbers of one crop's region, and whether they are finite and its image exists.
  struct Region {
    std::vector<Expr> numbers;
    Expr batch;
    Expr is_valid;
  };
  Region region(const Expr& crop) const;
  bool is_finite() const { return image.is_finite || !is_float(image.type); }
  /// The value that lies `fraction` of the way from one tap to the next.
  Expr blend(const Expr& first, const Expr& second, const Expr& fraction) const;
};

/// Checks the node's inputs. Each region has the shape `region`.
Crops crops_of(const Lowering& op, const Extents& region, std::string_view regions_name);

}  // namespace ocellus
