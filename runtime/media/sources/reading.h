// What the readers of all kinds of source work with.
#pragma once

#include <future>

#include "graph/base/fail.h"
#include "runtime/media/sources/buffer_pool.h"
#include "runtime/media/sources/feed.h"
#include "runtime/media/sources/tap.h"

namespace ocellus::media {

/// Frames in a second, where neither the source nor the options say.
constexpr AVRational kUsualRate = {25, 1};

inline double seconds_of(std::int64_t frames, AVRational rate) {
  return static_cast<double>(frames) * rate.den / rate.num;
}

/// As in_context(). The decoders of pictures refuse a file as they would a model.
template <class Action>
auto in_source(const std::string& name, const Action& action) {
  try {
    return in_context(name, action);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidModel) throw;
    throw Error(ErrorCode::InvalidInput, error.what());
  }
}

struct Reading {
  std::string name;  ///< For messages.
  SourceOptions options;
  std::int64_t threads = 1;  ///< To decode on.
  Feed feed;
  BufferPool raw_buffers;
  std::vector<std::shared_ptr<Tap>> taps;
  std::atomic<std::int64_t> frame_count = -1;  ///< Before any are skipped. Negative if unknown.
  /// Of a folder: the frames that it will give, with no planes yet.
  std::vector<Frame> photos;
  StreamEnd end;  ///< Of what has been read so far.

  /// That of the options, or else `own` if it is positive, or else the usual one.
  AVRational rate_or(AVRational own) const;
  void tell_taps(StreamFacts facts) const;
  /// Puts each frame that `start` begins to read, in order, with up to `ahead` of them under way.
  /// `start` gives an invalid future at the end. Its failure comes after the earlier frames.
  void put_in_order(size_t ahead, const std::function<std::future<Frame>()>& start);
};

/// Puts all of a source's frames into the feed, on the source's thread. The function that makes one
/// opens what can be opened without waiting.
using Reader = std::function<void()>;

}  // namespace ocellus::media
