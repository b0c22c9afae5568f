// Threads that take frames from sources and start their runs, while the caller waits for results.
// So transfers overlap kernels, and yet a camera's result never waits for the next frame.
#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "runtime/media/runner.h"

namespace ocellus::media {

/// The results of one run, in the order of their sources; or a failure.
struct RunResults {
  std::vector<Result> results;
  /// It has ended the sources of `results`, whose `error` says why.
  std::exception_ptr failure;
};

/// A lane is a runner, and the sources that share its runs.
class Lanes {
 public:
  Lanes(std::vector<Source> sources, RunnerPool& pool, bool keeps_pictures);
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;
  ~Lanes();

  /// Nothing once every source has ended. The caller's CallLimits can stop its wait, and nothing
  /// is lost then.
  std::optional<RunResults> take();

 private:
  struct Inlet {
    Source source;
    bool has_ended = false;
    /// It was waited for in vain, and is not waited for again until it has given a frame.
    bool is_late = false;
    std::int64_t next_number = 0;
  };

  struct Lane {
    std::shared_ptr<Runner> runner;
    std::vector<size_t> places;  ///< Of its inlets.
    size_t under_way = 0;
    bool has_started = false;
    bool is_pinned = false;         ///< Whether its source has been given pinned memory.
    std::span<const Frame> photos;  ///< Of a folder that the lane reads itself, in batches.
  };

  /// A run that is under way, or a failure to start one.
  struct Ticket {
    Lane* lane = nullptr;
    std::vector<Result> heads;  ///< Each has its stream, and a frame without planes.
    std::future<std::vector<Result>> pending;
    std::exception_ptr failure;
  };

  /// Tells the lanes' threads of whatever they may be waiting for.
  struct Bell {
    std::mutex mutex;
    std::condition_variable rung;
    std::uint64_t rings = 0;

    void ring();
  };

  void serve(Lane& lane);
  void serve_photos(Lane& lane);
  bool wait_for_room(const Lane& lane);
  /// The places of the inlets that have a frame, or have ended. None if all are done with.
  std::vector<size_t> wait_for_frames(Lane& lane);
  void start_runs(Lane& lane, const std::vector<size_t>& places);
  void offer_pinned_memory(Lane& lane, const FrameSource& format);
  void hand_in(Ticket ticket);
  void close();

  std::vector<Inlet> inlets_;
  std::list<Lane> lanes_;
  /// Its mutex guards the rest, and each lane's `under_way`. A source's thread may outlive us.
  std::shared_ptr<Bell> bell_ = std::make_shared<Bell>();
  std::condition_variable handed_in_;
  std::deque<Ticket> tickets_;
  size_t serving_ = 0;
  std::atomic<bool> is_closed_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace ocellus::media
