#include "backends/opencl/driver/patch_ptx.h"

#include <sstream>
#include <utility>

namespace ocellus::opencl {

std::string patch_ptx(std::string ptx) {
  constexpr std::string_view kLater = "//@ ";
  constexpr std::string_view kHead = "//@head ";
  size_t body = 0;  // Where that of the latest function starts.
  std::istringstream lines(std::exchange(ptx, {}));
  for (std::string line; std::getline(lines, line);) {
    const bool starts_body = line == "{";
    line.erase(0, line.find_first_not_of(" \t"));
    if (line == "//@draft") {
      std::getline(lines, line);
      continue;
    }
    if (starts_body) body = ptx.size();
    if (line.starts_with(kHead)) {
      ptx.insert(body, line.substr(kHead.size()) + '\n');
      continue;
    }
    if (line.starts_with(kLater)) line.erase(0, kLater.size());
    // ".target sm_90, texmode_independent" becomes ".target sm_90a, texmode_independent".
    if (line.starts_with(".target sm_")) line.insert(std::min(line.find(','), line.size()), "a");
    ptx += line + '\n';
  }
  // The driver's binary ends in a null, which must stay the last byte.
  if (ptx.ends_with(std::string_view("\0\n", 2))) ptx.pop_back();
  return ptx;
}

}  // namespace ocellus::opencl
