#include "runtime/media/lanes.h"

#include <algorithm>

#include "graph/base/call_limits.h"
#include "graph/base/fail.h"
#include "graph/base/progress.h"
#include "runtime/media/photo_batches.h"
#include "runtime/media/sources/source_access.h"

namespace ocellus::media {
namespace {

/// One is uploaded, one computed and one downloaded while the next is read. A live source has one,
/// since a frame that waits in a queue grows old.
constexpr size_t kRunsInFlight = 4;
/// How long a frame waits for those of the other sources.
constexpr std::chrono::milliseconds kPatience(10);
/// Kernels are scheduled for the size of the first batch, so that waits longer.
constexpr std::chrono::milliseconds kFirstPatience(250);
constexpr std::chrono::milliseconds kCallerPoll(50);
/// Fewer do not repay a plan of their own, unless the model is meant for batches.
constexpr size_t kFewestBatchedPhotos = 32;

Result head_of(size_t place, const Frame& frame) {
  return {.frame = {.number = frame.number, .time = frame.time, .file = frame.file},
          .stream = place,
          .error = frame.error};
}

/// Gives the results the message of `failure`. A picture of a folder fails alone, unless the device
/// or the memory has.
RunResults failed(std::vector<Result> heads, const std::exception_ptr& failure) {
  bool is_fatal = true;
  std::string message;
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    message = error.what();
    is_fatal = error.code() == ErrorCode::Device ||
               std::ranges::any_of(heads, [](const Result& own) { return own.frame.file.empty(); });
  } catch (const std::exception& error) {
    message = error.what();
  }
  for (Result& head : heads) head.error = message;
  return {std::move(heads), is_fatal ? failure : nullptr};
}

/// None unless they can be read in batches.
std::span<const Frame> photos_to_batch(Source& source, Runner& runner) {
  const std::span<const Frame> photos = SourceAccess::unread_photos(source);
  if (photos.size() < (runner.takes_batches() ? 2 : kFewestBatchedPhotos)) return {};
  const PhotoBatches* batches = runner.photo_batches();
  return batches != nullptr && batches->needs_no_pictures() ? photos : std::span<const Frame>();
}

/// If one picture fails a run, the others must not fail with it.
std::vector<Result> run_photos(Runner& runner, const FittedPictures& fitted) {
  try {
    return runner.photo_batches()->run(fitted);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Device) throw;
  }
  std::vector<Result> results;
  for (const Frame& frame : fitted.frames) {
    try {
      results.push_back(runner.start({read_picture(frame.file)}, /*overlaps=*/false).get()[0]);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::Device) throw;
      results.push_back({.error = error.what()});
    }
    results.back().frame = frame;
  }
  return results;
}

}  // namespace

void Lanes::Bell::ring() {
  const std::lock_guard lock(mutex);
  ++rings;
  rung.notify_all();
}

Lanes::Lanes(std::vector<Source> sources, RunnerPool& pool, bool keeps_pictures) {
  for (Source& source : sources) {
    if (lanes_.empty() || !lanes_.back().runner->takes_batches()) lanes_.push_back({pool.lend()});
    lanes_.back().places.push_back(inlets_.size());
    source.on_ready([bell = bell_] { bell->ring(); });
    inlets_.push_back({std::move(source)});
  }
  if (!keeps_pictures && inlets_.size() == 1)
    lanes_.front().photos = photos_to_batch(inlets_[0].source, *lanes_.front().runner);
  serving_ = lanes_.size();
  const std::optional<std::string_view> program = ProgressDisplay::program();
  try {
    for (Lane& lane : lanes_) {
      threads_.emplace_back([this, &lane, program] {
        std::optional<ProgressDisplay> display;
        if (program) display.emplace(*program);
        serve(lane);
      });
    }
  } catch (const std::system_error&) {
    close();
    throw;
  }
}

Lanes::~Lanes() { close(); }

void Lanes::close() {
  is_closed_ = true;
  for (Inlet& inlet : inlets_) inlet.source.close();
  bell_->ring();
  threads_.clear();
}

void Lanes::serve(Lane& lane) {
  const CallLimits limits(0, [this] { return is_closed_.load(); });
  if (!lane.photos.empty()) serve_photos(lane);
  while (lane.photos.empty() && wait_for_room(lane)) {
    const std::vector<size_t> places = wait_for_frames(lane);
    if (places.empty()) break;
    start_runs(lane, places);
  }
  const std::lock_guard lock(bell_->mutex);
  --serving_;
  handed_in_.notify_all();
}

/// On a CPU, decoding and running take turns, each on all cores: a run's threads wait for each
/// other at every layer, so one that shared its core with a decoder would hold up the rest.
void Lanes::serve_photos(Lane& lane) {
  PhotoBatches& batches = *lane.runner->photo_batches();
  const size_t windows = (lane.photos.size() + batches.window() - 1) / batches.window();
  DecodingMemory memory;
  std::array<FittedPictures, 2> fitted;
  const auto read = [&](size_t window) {
    const CallLimits limits(0, [this] { return is_closed_.load(); });
    const size_t first = lane.photos.size() * window / windows;
    const size_t end = lane.photos.size() * (window + 1) / windows;
    batches.read(lane.photos.subspan(first, end - first), memory, fitted[window % 2]);
  };
  try {
    std::future<void> reading = std::async(std::launch::deferred, read, 0);
    for (size_t window = 0; window < windows && wait_for_room(lane); ++window) {
      reading.get();
      if (window + 1 < windows) {
        reading =
            std::async(batches.runs_beside_host() ? std::launch::async : std::launch::deferred,
                       read, window + 1);
      }
      hand_in({.lane = &lane, .heads = run_photos(*lane.runner, fitted[window % 2])});
      batches.expect(lane.photos.size() * (windows - window - 1) / windows, fitted[window % 2]);
    }
  } catch (const std::exception&) {
    hand_in({.lane = &lane, .heads = {Result()}, .failure = std::current_exception()});
  }
}

bool Lanes::wait_for_room(const Lane& lane) {
  const bool is_live = std::ranges::any_of(lane.places, [&](size_t place) {
    return !inlets_[place].has_ended && inlets_[place].source.is_live();
  });
  std::unique_lock lock(bell_->mutex);
  bell_->rung.wait(lock,
                   [&] { return is_closed_ || lane.under_way < (is_live ? 1 : kRunsInFlight); });
  return !is_closed_;
}

std::vector<size_t> Lanes::wait_for_frames(Lane& lane) {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  while (!is_closed_) {
    std::unique_lock lock(bell_->mutex);
    const std::uint64_t seen = bell_->rings;
    lock.unlock();
    std::vector<size_t> ready;
    std::vector<size_t> awaited;
    bool has_open = false;
    for (const size_t place : lane.places) {
      Inlet& inlet = inlets_[place];
      if (inlet.has_ended) continue;
      has_open = true;
      if (inlet.source.is_ready()) {
        ready.push_back(place);
      } else if (!inlet.is_late) {
        awaited.push_back(place);
      }
    }
    if (!has_open || (!ready.empty() && awaited.empty())) return ready;
    const auto has_rung = [&] { return bell_->rings != seen; };
    lock.lock();
    if (ready.empty()) {
      bell_->rung.wait(lock, [&] { return is_closed_ || has_rung(); });
      continue;
    }
    if (!deadline)
      deadline = std::chrono::steady_clock::now() + (lane.has_started ? kPatience : kFirstPatience);
    if (bell_->rung.wait_until(lock, *deadline, has_rung) &&
        std::chrono::steady_clock::now() < *deadline)
      continue;
    for (const size_t place : awaited) inlets_[place].is_late = true;
    return ready;
  }
  return {};
}

void Lanes::start_runs(Lane& lane, const std::vector<size_t>& places) {
  lane.has_started = true;
  // A run takes frames of one size and format.
  struct Batch {
    std::vector<Result> heads;
    std::vector<Frame> frames;
  };
  std::vector<Batch> batches;
  for (const size_t place : places) {
    Inlet& inlet = inlets_[place];
    inlet.is_late = false;
    std::optional<Frame> frame;
    try {
      frame = inlet.source.next();
    } catch (const std::exception&) {
      hand_in({.lane = &lane,
               .heads = {head_of(place, {.number = inlet.next_number})},
               .failure = std::current_exception()});
    }
    inlet.has_ended = !frame;
    if (!frame) continue;
    inlet.next_number = frame->number + 1;
    if (!frame->error.empty()) {
      hand_in({.lane = &lane, .heads = {head_of(place, *frame)}});
      continue;
    }
    const auto fitting = std::ranges::find_if(batches, [&](const Batch& own) {
      return own.frames[0].source == frame->source && own.frames[0].size() == frame->size();
    });
    Batch& batch = fitting != batches.end() ? *fitting : batches.emplace_back();
    batch.heads.push_back(head_of(place, *frame));
    batch.frames.push_back(*std::move(frame));
  }
  for (Batch& batch : batches) {
    Ticket ticket{.lane = &lane, .heads = std::move(batch.heads)};
    try {
      offer_pinned_memory(lane, batch.frames[0].source);
      ticket.pending = lane.runner->start(std::move(batch.frames), /*overlaps=*/true);
    } catch (const std::exception&) {
      ticket.failure = std::current_exception();
    }
    hand_in(std::move(ticket));
  }
}

/// Not while the host answers, since it would wait for the device; nor for batches, which are
/// copied.
void Lanes::offer_pinned_memory(Lane& lane, const FrameSource& format) {
  if (lane.is_pinned || lane.places.size() > 1) return;
  Session* session = lane.runner->session_on_device(format);
  if (session == nullptr) return;
  lane.is_pinned = true;
  const auto allocate_pinned = [session, runner = std::weak_ptr(lane.runner)](size_t bytes) {
    const std::shared_ptr<Runner> keeps_session = runner.lock();
    if (!keeps_session) return std::shared_ptr<std::byte>();
    const auto buffer = std::make_shared<PinnedBuffer>(session->allocate_pinned(bytes));
    return std::shared_ptr<std::byte>(buffer, buffer->data());
  };
  SourceAccess::set_allocator(inlets_[lane.places[0]].source, allocate_pinned);
}

void Lanes::hand_in(Ticket ticket) {
  const std::lock_guard lock(bell_->mutex);
  ++ticket.lane->under_way;
  tickets_.push_back(std::move(ticket));
  handed_in_.notify_all();
}

std::optional<RunResults> Lanes::take() {
  poll_caller();
  std::unique_lock lock(bell_->mutex);
  while (
      !handed_in_.wait_for(lock, kCallerPoll, [&] { return !tickets_.empty() || serving_ == 0; })) {
    lock.unlock();
    poll_caller();
    lock.lock();
  }
  if (tickets_.empty()) return std::nullopt;
  Ticket ticket = std::move(tickets_.front());
  tickets_.pop_front();
  lock.unlock();

  RunResults delivery;
  try {
    if (ticket.failure) std::rethrow_exception(ticket.failure);
    delivery.results = ticket.pending.valid() ? ticket.pending.get() : ticket.heads;
    for (size_t i = 0; i < ticket.heads.size(); ++i)
      delivery.results[i].stream = ticket.heads[i].stream;
  } catch (const std::exception&) {
    delivery = failed(std::move(ticket.heads), std::current_exception());
  }
  for (const Result& result : delivery.results) {
    if (delivery.failure) inlets_[result.stream].source.close();
  }
  lock.lock();
  --ticket.lane->under_way;
  bell_->rung.notify_all();
  return delivery;
}

}  // namespace ocellus::media
