// The signs of a file that was cut short, where FFmpeg reports nothing.
#pragma once

#include "runtime/media/sources/demuxer.h"

namespace ocellus::media {

/// Whether the input has ended inside `packet`. A decoder would fill the rest of its frame in.
bool is_cut_inside(const Demuxer& demuxer, const AVPacket& packet);

/// Whether a file that has given so many frames was cut between two packets.
bool lacks_its_end(const Demuxer& demuxer, std::int64_t frames);

}  // namespace ocellus::media
