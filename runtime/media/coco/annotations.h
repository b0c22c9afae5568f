// What a COCO annotations file says of ids. An id is kept as JSON, since it may be a string.
#pragma once

#include <ocellus/import.h>

namespace ocellus::media {

struct CocoImage {
  std::string id;
  std::string file;  ///< With any folders, between forward slashes.
  FrameSize size;    ///< 0 where the file does not say.
};

struct CocoCategory {
  std::string id;
  std::string name;
  bool is_used = false;  ///< Something is annotated with it.
};

struct CocoAnnotations {
  std::multimap<std::string, CocoImage> images;  ///< By the last part of their files' names.
  std::vector<CocoCategory> categories;

  /// Null if the picture is not listed. Throws if several images could be it.
  const CocoImage* find(const std::filesystem::path& picture) const;
};

CocoAnnotations read_coco_annotations(const std::filesystem::path& path);

/// As a JSON string. Bytes that are not UTF-8 are replaced.
std::string coco_string(const std::string& text);

}  // namespace ocellus::media
