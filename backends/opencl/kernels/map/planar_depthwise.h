#pragma once

#include "backends/opencl/schedule/family.h"

namespace ocellus::opencl {

/// Whether it is a CPU's depthwise layer whose input and output both have each channel as a plane.
/// Vectors of channels would have to gather the one and scatter the other.
bool is_planar_depthwise(const Work& work);

/// Such a layer as a Map with reductions over its taps. Any Map stays as it is.
Primitive as_map(const Primitive& primitive);

}  // namespace ocellus::opencl
