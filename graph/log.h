// The library's log, on standard error. It is off unless OCELLUS_LOG names a level.
#pragma once

#include <string_view>

namespace ocellus {

void log_debug(std::string_view message);
void log_info(std::string_view message);
void log_warning(std::string_view message);

}  // namespace ocellus
