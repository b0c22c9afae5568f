#include "graph/base/system/cameras.h"

#include <filesystem>

namespace ocellus::os {

CameraDriver camera_driver() { return {"v4l2", "input_format", true}; }

bool is_camera_name(const std::string& name) {
  std::error_code ignored;
  const std::string target = std::filesystem::weakly_canonical(name, ignored);
  return name.starts_with(kNumberedCamera) || target.starts_with(kNumberedCamera) ||
         target.starts_with("/dev/v4l/");
}

/// A link in /dev/v4l goes with its camera, and may lead to another number when that comes back.
std::string camera_address(const std::string& name,
                           const std::function<std::vector<std::string>()>&) {
  return std::filesystem::absolute(name);
}

}  // namespace ocellus::os
