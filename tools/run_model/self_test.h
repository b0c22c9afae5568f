#pragma once

#include <ocellus/session.h>

namespace ocellus::cli {

/// Prints a report for a bug, which names no user, machine or path. It then throws if the device
/// has failed.
void run_self_test(const SessionOptions& options, bool as_json);

}  // namespace ocellus::cli
