// Writing to the library's log. <ocellus/log.h> says where it goes.
#pragma once

#include <string_view>

namespace ocellus {

void log_debug(std::string_view message);
void log_info(std::string_view message);
void log_warning(std::string_view message);

}  // namespace ocellus
