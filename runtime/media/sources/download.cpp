#include "runtime/media/sources/download.h"

namespace ocellus::media {

Download::Download(AVIOContext& first, std::function<AVIOContext*()> fetch)
    : connection_(&first),
      fetch_(std::move(fetch)),
      size_(av::avio_size(&first)),
      bytes_(av::reading_context(this, read, seek)) {
  // Demuxers then keep to the file's order, and FFmpeg goes forward by reading.
  bytes_->seekable = 0;
}

int Download::read(void* self, std::uint8_t* destination, int size) {
  AVIOContext* connection = static_cast<Download*>(self)->connection_;
  const int count =
      connection == nullptr ? AVERROR(EIO) : av::avio_read_partial(connection, destination, size);
  return count == 0 ? AVERROR_EOF : count;
}

std::int64_t Download::seek(void* self, std::int64_t offset, int whence) {
  Download& own = *static_cast<Download*>(self);
  if (whence == AVSEEK_SIZE) return own.size_;
  if (whence != SEEK_SET || own.fetches_left_ == 0) return AVERROR(ESPIPE);
  --own.fetches_left_;
  own.connection_ = own.fetch_();
  return own.connection_ == nullptr ? AVERROR(EIO)
                                    : av::avio_seek(own.connection_, offset, SEEK_SET);
}

}  // namespace ocellus::media
