// Runs a model on pictures and on streams of frames.
#pragma once

#include <ocellus/media/drawing.h>
#include <ocellus/media/source.h>
#include <ocellus/media/tracking.h>

#include <iterator>

namespace ocellus::media {

struct PredictorOptions {
  SessionOptions session;
  /// The input that takes the frames, if the model has several that could.
  std::string input;
  /// Values for the model's other inputs, which hold for every frame.
  std::map<std::string, Tensor> others;
  /// Runs a model from picture to picture in tiles of this side; 0 chooses one. For a detector,
  /// use with_tiles.
  std::optional<std::int64_t> tile;
};

/// What happens to each frame's result. Every source has its own tracks and counts.
struct StreamOptions {
  /// Gives each detection a track, and leaves out those that have none. Only a box above the
  /// model's threshold starts a track, but one with a lower score may continue it.
  bool track = false;
  double lost_seconds = TrackerOptions().lost_seconds;
  /// These imply `track`.
  std::vector<Line> lines;
  std::vector<Polygon> zones;
  /// A video to write for each source, or none; an empty path is none too. It shows the results
  /// drawn on the frames, or else the model's first output that is a picture.
  std::vector<std::filesystem::path> videos;
  DrawOptions drawing;
  /// Without this, a result's frame may lack its planes. A folder then goes through a classifier,
  /// or a network that gives embeddings, in batches.
  bool keeps_pictures = true;

  bool tracks() const { return track || !lines.empty() || !zones.empty(); }
};

/// The results of one or more sources. Reading, running and encoding overlap the caller's work.
class Stream {
 public:
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  /// Does what finish() does. A failure then goes to the log.
  ~Stream();

  /// Each source's results come in order. Nothing at the end, when the videos are whole.
  /// If a lone source fails, it throws after the earlier results, which its video keeps. One of
  /// several sources, or a picture of a folder, gives a Result with `error` instead.
  std::optional<Result> next();
  /// Stops reading, and ends the videos with the results that next() has given.
  void finish();

  struct Iterator {
    Stream* stream;
    std::optional<Result> result;

    Result& operator*() { return result.value(); }
    void operator++() { result = stream->next(); }
    bool operator==(std::default_sentinel_t /*end*/) const { return !result; }
  };
  Iterator begin() { return {this, next()}; }
  static std::default_sentinel_t end() { return {}; }

 private:
  friend class Predictor;
  struct State;
  explicit Stream(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// A stream whose frames the caller brings.
class ManualStream {
 public:
  ManualStream(ManualStream&&) noexcept;
  ManualStream& operator=(ManualStream&&) noexcept;
  ~ManualStream();

  /// Tracks and the video go by the frame's `time`.
  Result push(const Frame& frame);
  /// Ends the video.
  void finish();

 private:
  friend class Predictor;
  struct State;
  explicit ManualStream(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// A model that takes frames, such as one from with_detection or with_preprocessing. It takes each
/// frame in the format that it has. Any thread may use it, and its streams may outlive it.
class Predictor {
 public:
  explicit Predictor(const Model& model, const PredictorOptions& options = {});

  /// Calls from several threads take turns.
  Result operator()(const Frame& frame) const;
  /// A result for each frame, in order. They may differ in size and format, and yet share runs of
  /// the network. A detector's share a run if it takes a batch and they have one size.
  std::vector<Result> batch(const std::vector<Frame>& frames) const;
  Stream stream(Source source, const StreamOptions& options = {}) const;
  /// If the model takes a batch, the frames that are ready share a run. Otherwise each source has
  /// its own session, and so its own state.
  Stream stream(std::vector<Source> sources, const StreamOptions& options = {}) const;
  ManualStream manual_stream(const StreamOptions& options = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// The best classes of a classifier's result, with the scores of its first output.
std::vector<Category> top_classes(const Result& result, const std::vector<std::string>& labels,
                                  std::size_t count = 5);

}  // namespace ocellus::media
