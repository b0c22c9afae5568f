// What a region is lowered from, and which of those numbers are run-time sizes.
#pragma once

#include "graph/base/hash.h"
#include "graph/primitives/sizes.h"
#include "graph/regions/body.h"

namespace ocellus {

/// A bit for each axis or element of a tensor: whether other runs are likely to bring other values.
using OpenMask = std::bitset<kMaxRank>;

/// What a lowering is told of one of its region's inputs.
struct RegionInput {
  DataType type = DataType::F32;
  DataType stored = DataType::F32;  ///< Between regions an f16 tensor is kept as f32.
  Shape shape;
  OpenMask open_axes;
  std::optional<int64_t> sample_depth;  ///< As in TensorSlot.
  std::optional<Tensor> elements;       ///< If they decide a shape.
  OpenMask open_elements;

  /// The masks do not count, since they only advise.
  bool operator==(const RegionInput& other) const;
};

/// One region, in one run.
struct RegionKey {
  const Region* region = nullptr;
  std::vector<RegionInput> inputs;  ///< One for each of the region's.
};

/// The model's input of this shape.
RegionInput model_input(const TensorInfo& declared, const Shape& shape);
/// `shapes` has one for each of the model's inputs, and `first` is its first region.
RegionKey first_key(const Graph& graph, const Region& first, const std::vector<Shape>& shapes);

/// Whether elements that decide a shape are arguments: they are a few integers. Others are compiled
/// in.
bool holds_sizes(DataType type, int64_t count);

using Arguments = std::vector<Sizes::Argument>;

/// Each input's extents, and then its elements if they are sizes.
Arguments arguments_of(const SplitModel& model, const RegionKey& key);
std::vector<int64_t> values_of(const Arguments& arguments);

/// Equal for keys that differ in their arguments alone.
Hash hash_but_arguments(const RegionKey& key);

}  // namespace ocellus
