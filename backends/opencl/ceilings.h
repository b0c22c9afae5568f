#pragma once

#include "backends/opencl/context.h"

namespace ocellus::opencl {

Ceilings measure_ceilings(Context& context, const Target& target);

}  // namespace ocellus::opencl
