// The two times when a process has a driver's handles but cannot use them: at exit, and after a
// fork.
#pragma once

namespace ocellus {

/// Call this before an object that holds a driver's handles can become a static.
void watch_for_exit();

/// Call this before each use of the driver. It throws in a process that was forked after the first
/// call: the driver's threads stayed in the parent, and would be waited for without end.
void check_not_forked();

/// Once this is true any call of the driver may crash or hang. Its handles are then left for the
/// system to free.
bool is_driver_gone();

}  // namespace ocellus
