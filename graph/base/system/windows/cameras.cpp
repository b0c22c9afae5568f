#include "graph/base/system/cameras.h"

#include <charconv>

#include "graph/base/fail.h"

namespace ocellus::os {

CameraDriver camera_driver() { return {"dshow", "pixel_format", false}; }

bool is_camera_name(const std::string& name) {
  return name.starts_with("video=") || name.starts_with(kNumberedCamera);
}

std::string camera_address(const std::string& name,
                           const std::function<std::vector<std::string>()>& list) {
  if (!name.starts_with(kNumberedCamera)) return name;
  const std::vector<std::string> cameras = list();
  size_t number = cameras.size();
  std::from_chars(name.data() + kNumberedCamera.size(), name.data() + name.size(), number);
  if (number >= cameras.size())
    fail(ErrorCode::Io, "there is no such camera: Windows lists {}", cameras.size());
  return "video=" + cameras[number];
}

}  // namespace ocellus::os
