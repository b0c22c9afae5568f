// A model's sessions for frames, whatever their format.
#pragma once

#include <ocellus/media/predictor.h>
#include <ocellus/media/tiles.h>

#include <future>
#include <list>
#include <mutex>

#include "runtime/import/frames.h"
#include "runtime/media/output_reader.h"

namespace ocellus::media {

class PhotoBatches;

/// The input that `name` gives, or else the only one that takes frames.
FrameInput choose_frame_input(const Model& model, const PredictorOptions& options);

/// One thread at a time may start runs.
class Runner {
 public:
  Runner(Model model, PredictorOptions options);

  bool takes_batches() const { return input_.is_batch && !options_.tile; }
  /// The frames have one size and format. With `overlaps`, more runs may start before it has ended.
  std::future<std::vector<Result>> start(std::vector<Frame> frames, bool overlaps);
  /// The frames may differ in size and format.
  std::vector<Result> run_batch(const std::vector<Frame>& frames);
  /// Null unless pictures of different sizes can share a run.
  PhotoBatches* photo_batches();
  void reset_state();
  /// The one for such frames, if a device has answered it.
  Session* session_on_device(const FrameSource& source);

 private:
  /// The model for one format.
  struct Variant {
    FrameSource source;
    Model model;
    std::vector<std::string> planes;
    std::variant<Session, TiledSession> session;
  };

  Variant& variant_for(const FrameSource& source);

  Model model_;
  PredictorOptions options_;
  FrameInput input_;
  std::shared_ptr<const OutputReader> reader_;
  std::list<Variant> variants_;
  std::optional<std::shared_ptr<PhotoBatches>> photo_batches_;  ///< Once it has been asked for.
};

/// Lends runners, so that a stream finds the plans and the weights of the one before it.
class RunnerPool : public std::enable_shared_from_this<RunnerPool> {
 public:
  RunnerPool(Model model, PredictorOptions options)
      : model_(std::move(model)), options_(std::move(options)) {}

  /// It comes back when the last copy of the pointer goes.
  std::shared_ptr<Runner> lend();

 private:
  Model model_;
  PredictorOptions options_;
  std::mutex mutex_;
  std::unique_ptr<Runner> idle_;
};

}  // namespace ocellus::media
