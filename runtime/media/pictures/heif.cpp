#include "runtime/media/pictures/heif.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ocellus {
namespace {

/// Takes a big-endian number from the front. What is missing counts as nothing.
std::uint64_t take_big_endian(std::string_view& data, size_t bytes) {
  std::uint64_t value = 0;
  for (const unsigned char byte : data.substr(0, bytes)) value = value << 8 | byte;
  data.remove_prefix(std::min(bytes, data.size()));
  return value;
}

struct HeifBox {
  std::string_view type;
  std::string_view body;
};

std::vector<HeifBox> heif_boxes(std::string_view data) {
  std::vector<HeifBox> boxes;
  while (data.size() >= 8) {
    std::string_view rest = data;
    std::uint64_t size = take_big_endian(rest, 4);
    const std::string_view type = rest.substr(0, 4);
    rest.remove_prefix(4);
    if (size == 1) size = take_big_endian(rest, 8);
    if (size == 0) size = data.size();
    const size_t header = data.size() - rest.size();
    if (size < header || size > data.size()) break;
    boxes.push_back({type, rest.substr(0, size - header)});
    data.remove_prefix(size);
  }
  return boxes;
}

/// Empty if there is none.
std::string_view heif_box(std::string_view data, std::string_view type) {
  const std::vector<HeifBox> boxes = heif_boxes(data);
  const auto found = std::ranges::find(boxes, type, &HeifBox::type);
  return found == boxes.end() ? std::string_view() : found->body;
}

std::string_view heif_text(Bytes contents) {
  return {reinterpret_cast<const char*>(contents.data()), contents.size()};
}

bool has_heif_brand(Bytes contents, std::initializer_list<std::string_view> brands) {
  const std::string_view named = heif_box(heif_text(contents), "ftyp");
  return std::ranges::any_of(brands, [&](auto brand) { return named.find(brand) != named.npos; });
}

/// Those of the primary item, in the order in which they apply.
std::vector<HeifBox> heif_properties(Bytes contents) {
  std::string_view meta = heif_box(heif_text(contents), "meta");
  take_big_endian(meta, 4);
  // A box's first four bytes are its version and its flags, which give the widths of its fields.
  const auto id_bytes = [](std::uint64_t flags) { return flags >> 24 == 0 ? 2 : 4; };
  std::string_view primary_box = heif_box(meta, "pitm");
  const int primary_bytes = id_bytes(take_big_endian(primary_box, 4));
  const std::uint64_t primary = take_big_endian(primary_box, primary_bytes);
  const std::vector<HeifBox> all = heif_boxes(heif_box(heif_box(meta, "iprp"), "ipco"));
  std::string_view links = heif_box(heif_box(meta, "iprp"), "ipma");
  const std::uint64_t flags = take_big_endian(links, 4);
  take_big_endian(links, 4);
  std::vector<HeifBox> own;
  while (!links.empty()) {
    const std::uint64_t item = take_big_endian(links, id_bytes(flags));
    for (std::uint64_t count = take_big_endian(links, 1); count > 0; --count) {
      const std::uint64_t place =
          (flags & 1) != 0 ? take_big_endian(links, 2) & 0x7fff : take_big_endian(links, 1) & 0x7f;
      const bool is_own = item == primary && place >= 1 && place <= all.size();
      // A file has one of each type, and one that repeated a turn could take very long.
      if (is_own && std::ranges::count(own, all[place - 1].type, &HeifBox::type) == 0)
        own.push_back(all[place - 1]);
    }
  }
  return own;
}

/// The box has four fractions: the width, the height, and how far the centre is moved along each.
Tensor clean_aperture(const Tensor& picture, std::string_view box) {
  std::array<double, 4> fields{};
  for (double& field : fields) {
    field = static_cast<std::int32_t>(take_big_endian(box, 4));
    field /= static_cast<double>(std::max<std::uint64_t>(take_big_endian(box, 4), 1));
  }
  const Shape& shape = picture.shape();
  const int64_t width = std::llround(fields[0]);
  const int64_t height = std::llround(fields[1]);
  const int64_t left = std::llround(static_cast<double>(shape[2] - width) / 2 + fields[2] - 0.25);
  const int64_t top = std::llround(static_cast<double>(shape[1] - height) / 2 + fields[3] - 0.25);
  if (std::min(width, height) < 1 || std::min(left, top) < 0 || left + width > shape[2] ||
      top + height > shape[1])
    return picture;
  return Tensor(TensorView(DataType::U8, picture.bytes().data() + (top * shape[2] + left) * 3,
                           {1, height, width, 3}, {0, shape[2] * 3, 3, 1}));
}

}  // namespace

bool is_heif(Bytes contents) {
  return has_heif_brand(contents, {"heic", "heix", "mif1", "avif", "avis"});
}

bool is_avif(Bytes contents) { return has_heif_brand(contents, {"avif", "avis"}); }

Tensor apply_heif_transforms(Tensor picture, Bytes contents) {
  // EXIF's orientations for quarter turns against the clock, and for exchanging top and bottom, or
  // left and right.
  constexpr std::array kTurns = {1, 8, 3, 6};
  constexpr std::array kMirrors = {4, 2};
  for (auto [type, body] : heif_properties(contents)) {
    if (type == "clap") picture = clean_aperture(picture, body);
    if (type == "irot") picture = turn_upright(picture, kTurns[take_big_endian(body, 1) & 3]);
    if (type == "imir") picture = turn_upright(picture, kMirrors[take_big_endian(body, 1) & 1]);
  }
  return picture;
}

}  // namespace ocellus
