#pragma once

namespace ocellus {

/// Call this before an object that holds a driver's handles can become a static.
void watch_for_exit();

/// Once this is true a driver may be half torn down, and crash on any call. Its handles are then
/// left for the system to free.
bool is_exiting();

}  // namespace ocellus
