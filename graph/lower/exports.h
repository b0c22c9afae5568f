#pragma once

#include "graph/lower/region_lowering.h"

namespace ocellus {

/// Lowers the region's statements, and then gives the program its outputs and its interface.
Lowered lower_and_export(RegionLowering&& lowering, const Region& region);

}  // namespace ocellus
