#include <algorithm>

#include "graph/base/fail.h"
#include "runtime/media/class_maps/cells.h"
#include "runtime/media/drawing/colours.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus::media {

void write_class_map(const std::filesystem::path& path, const ClassMap& map) {
  if (lower_case_extension(path) != ".png")
    fail(ErrorCode::InvalidInput, "{}: a class map is written as .png", path.string());
  std::vector<Colour> palette;
  for (int index = 0; index < kNoNarrowClass; ++index) palette.push_back(colour_in_map(index));
  palette.push_back(kWhite);
  if (std::ranges::any_of(map.areas, is_background)) palette[0] = kBlack;
  write_indexed_png(path, to_frame_size(map), palette);
}

}  // namespace ocellus::media
