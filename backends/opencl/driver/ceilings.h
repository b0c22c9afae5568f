#pragma once

#include "backends/opencl/driver/context.h"

namespace ocellus::opencl {

Ceilings measure_ceilings(Context& context, const Target& target);

}  // namespace ocellus::opencl
