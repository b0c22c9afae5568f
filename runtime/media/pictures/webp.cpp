#include <webp/decode.h>
#include <webp/demux.h>

#include "graph/base/fail.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus {
namespace {

int64_t webp_orientation(const WebPData& data) {
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&data),
                                                                        WebPDemuxDelete);
  WebPChunkIterator exif{};
  if (!chunks || WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) == 0) return 1;
  const int64_t orientation =
      exif_orientation(std::as_bytes(std::span(exif.chunk.bytes, exif.chunk.size)));
  WebPDemuxReleaseChunkIterator(&exif);
  return orientation;
}

}  // namespace

Tensor decode_webp(Bytes contents) {
  const WebPData data{reinterpret_cast<const std::uint8_t*>(contents.data()), contents.size()};
  WebPBitstreamFeatures features{};
  require(WebPGetFeatures(data.bytes, data.size, &features) == VP8_STATUS_OK,
          "the WebP's header is damaged");
  if (features.has_animation != 0)
    fail(ErrorCode::Unsupported, "the WebP is an animation, and not one picture");
  const NewTensor picture = allocate_picture(features.height, features.width);
  require(WebPDecodeRGBInto(data.bytes, data.size, picture.as<std::uint8_t>(),
                            picture.tensor.bytes().size(), features.width * 3) != nullptr,
          "the WebP is cut short or damaged");
  return turn_upright(picture.tensor, webp_orientation(data));
}

}  // namespace ocellus
