// The GPU whose cycles the families' cost models count: the one to which the rates in
// driver/quirks.cpp were fitted. Each model says whether its own constants were fitted there too.
#pragma once

#include <cstdint>

namespace ocellus::opencl {

// What one of its compute units holds at once.
constexpr std::int64_t kUnitRegisters = 65536;
constexpr std::int64_t kUnitItems = 2048;
constexpr std::int64_t kUnitGroups = 32;
/// The registers that the warps on a unit share, counted for one item of each.
constexpr std::int64_t kUnitWarpRegisters = kUnitRegisters / 32;
/// The items that start an instruction in one cycle.
constexpr std::int64_t kUnitLanes = 128;

}  // namespace ocellus::opencl
