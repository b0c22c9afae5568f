// What the host lets a driver have. A driver that runs on it does not ask, and aborts or spins when
// it meets a limit.
#pragma once

#include <ocellus/error.h>

#include <filesystem>

#include "backends/opencl/driver/quirks.h"

namespace ocellus::opencl {

/// Throws, naming the folder, unless the driver can write `bytes` of code to its own cache and load
/// them from there, or has none.
void check_driver_folder(const Quirks& quirks, std::int64_t bytes);

/// Call this before the drivers start: it throws at a setting that one of them would abort on.
void check_driver_settings();

/// The error to give in place of a compile, unless the driver will find its linker, or needs none.
std::optional<Error> find_linker_problem(const Quirks& quirks);

}  // namespace ocellus::opencl
