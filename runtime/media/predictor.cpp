#include <ocellus/media/predictor.h>

#include <algorithm>

#include "graph/base/fail.h"
#include "runtime/import/detectors/detection.h"
#include "runtime/media/follower.h"
#include "runtime/media/lanes.h"
#include "runtime/media/poses/movenet.h"
#include "runtime/model_access.h"

namespace ocellus::media {
namespace {

void check_videos(const StreamOptions& options, size_t streams, std::span<const Source> sources) {
  if (!options.videos.empty() && options.videos.size() != streams) {
    fail(ErrorCode::InvalidInput, "there are {} sources and {} videos to write: give one for each",
         streams, options.videos.size());
  }
  for (const std::filesystem::path& video : options.videos) {
    if (!video.empty() && std::ranges::count(options.videos, video) > 1)
      fail(ErrorCode::InvalidInput, "{}: two sources cannot write one video", video.string());
    for (const Source& source : sources) {
      std::error_code ignored;
      if (std::filesystem::equivalent(source.name(), video, ignored))
        fail(ErrorCode::InvalidInput, "{}: the video would replace its source", video.string());
    }
  }
}

}  // namespace

struct Stream::State {
  struct Channel {
    Follower follower;
    bool has_failed = false;
  };

  std::vector<Channel> channels;
  std::deque<Result> ready;
  std::optional<Lanes> lanes;

  /// Ends every video, even if one fails.
  void finish() {
    lanes.reset();
    ready.clear();
    std::exception_ptr failure;
    for (Channel& channel : channels) {
      try {
        channel.follower.finish();
      } catch (const Error&) {
        if (!failure) failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
  }

  void accept(RunResults delivery) {
    if (delivery.failure && channels.size() == 1) {
      finish();
      std::rethrow_exception(delivery.failure);
    }
    for (Result& result : delivery.results) {
      // More of its runs may have been under way.
      bool& has_failed = channels[result.stream].has_failed;
      if (has_failed) continue;
      has_failed = delivery.failure != nullptr;
      ready.push_back(std::move(result));
    }
  }
};

Stream::Stream(std::unique_ptr<State> state) : state_(std::move(state)) {}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

std::optional<Result> Stream::next() {
  while (state_ && state_->lanes && state_->ready.empty()) {
    std::optional<RunResults> delivery = state_->lanes->take();
    delivery ? state_->accept(*std::move(delivery)) : state_->finish();
  }
  if (!state_ || state_->ready.empty()) return std::nullopt;
  Result result = std::move(state_->ready.front());
  state_->ready.pop_front();
  if (result.error.empty()) state_->channels[result.stream].follower.follow(result);
  return result;
}

void Stream::finish() {
  if (state_) state_->finish();
}

struct ManualStream::State {
  std::shared_ptr<Runner> runner;
  Follower follower;
};

ManualStream::ManualStream(std::unique_ptr<State> state) : state_(std::move(state)) {}
ManualStream::ManualStream(ManualStream&&) noexcept = default;
ManualStream& ManualStream::operator=(ManualStream&&) noexcept = default;
ManualStream::~ManualStream() = default;

Result ManualStream::push(const Frame& frame) {
  if (!state_) fail(ErrorCode::InvalidInput, "the stream has been finished");
  Result result = std::move(state_->runner->start({frame}, /*overlaps=*/false).get()[0]);
  state_->follower.follow(result);
  return result;
}

void ManualStream::finish() {
  if (const std::unique_ptr<State> state = std::move(state_)) state->follower.finish();
}

struct Predictor::State {
  Model model;
  PredictorOptions options;
  std::shared_ptr<RunnerPool> plain = std::make_shared<RunnerPool>(model, options);
  std::mutex turn;  ///< Of the calls on one picture.
  std::once_flag has_lowered;
  std::shared_ptr<RunnerPool> lowered;  ///< With the threshold that tracking needs.

  /// The model's threshold, if it has one that can be changed.
  std::optional<double> score_threshold() const {
    const std::string name(kThresholdNames[0]);
    if (const auto given = options.others.find(name); given != options.others.end())
      return to_doubles(given->second).at(0);
    const std::vector<Constant>& constants = ModelAccess::graph(model).constants;
    const auto own = std::ranges::find(constants, name, &Constant::name);
    return own == constants.end() ? std::nullopt : std::optional(to_doubles(own->tensor).at(0));
  }

  TrackerOptions tracking(const StreamOptions& stream) const {
    TrackerOptions tracker{.lost_seconds = stream.lost_seconds};
    tracker.high_score = score_threshold().value_or(tracker.high_score);
    tracker.low_score = std::min(tracker.low_score, tracker.high_score);
    return tracker;
  }

  RunnerPool& pool_for(const StreamOptions& stream) {
    if (!stream.tracks()) return *plain;
    if (!is_detector(model) && !gives_poses(model))
      fail(ErrorCode::InvalidInput, "tracks and counts need a detector");
    if (!score_threshold()) return *plain;
    std::call_once(has_lowered, [&] {
      const std::string name(kThresholdNames[0]);
      PredictorOptions lower = options;
      lower.others.insert_or_assign(name,
                                    make_tensor(DataType::F32, {}, {tracking(stream).low_score}));
      lowered = std::make_shared<RunnerPool>(
          options.others.contains(name) ? model : model.with_inputs({name}), lower);
    });
    return *lowered;
  }
};

Predictor::Predictor(const Model& model, const PredictorOptions& options)
    : state_(new State{ready_for_reading(model), options}) {
  if (options.tile && is_detector(model))
    fail(ErrorCode::InvalidInput, "a detector is tiled by with_tiles");
  choose_frame_input(model, options);
}

Result Predictor::operator()(const Frame& frame) const {
  const std::lock_guard lock(state_->turn);
  return std::move(state_->plain->lend()->start({frame}, /*overlaps=*/false).get()[0]);
}

std::vector<Result> Predictor::batch(const std::vector<Frame>& frames) const {
  const std::lock_guard lock(state_->turn);
  return state_->plain->lend()->run_batch(frames);
}

Stream Predictor::stream(Source source, const StreamOptions& options) const {
  std::vector<Source> sources;
  sources.push_back(std::move(source));
  return stream(std::move(sources), options);
}

Stream Predictor::stream(std::vector<Source> sources, const StreamOptions& options) const {
  check_videos(options, sources.size(), sources);
  RunnerPool& pool = state_->pool_for(options);
  auto stream = std::make_unique<Stream::State>();
  for (Source& source : sources) {
    stream->channels.push_back({Follower(state_->model, options, state_->tracking(options),
                                         stream->channels.size(), &source)});
  }
  stream->lanes.emplace(std::move(sources), pool, options.keeps_pictures);
  return Stream(std::move(stream));
}

ManualStream Predictor::manual_stream(const StreamOptions& options) const {
  check_videos(options, 1, {});
  return ManualStream(std::unique_ptr<ManualStream::State>(new ManualStream::State{
      state_->pool_for(options).lend(),
      Follower(state_->model, options, state_->tracking(options), 0, nullptr)}));
}

}  // namespace ocellus::media
