#include <ocellus/version.h>

namespace ocellus {

std::string_view version() { return OCELLUS_VERSION; }

}  // namespace ocellus
