// Pictures of different sizes in one run. Each is fitted to the network's size on the host, by the
// thread that has decoded it, and the network then takes several at once.
#pragma once

#include <ocellus/media/predictor.h>

#include "runtime/import/fitted_network.h"
#include "runtime/media/pictures/resampler.h"

namespace ocellus::media {

struct FittedPictures {
  /// Those with an `error` have no picture. The others' follow each other in `levels`.
  std::vector<Frame> frames;
  std::vector<float> levels;
};

/// The memory that each thread decodes into.
using DecodingMemory = std::vector<std::vector<std::uint8_t>>;

class PhotoBatches {
 public:
  /// `whole` is the model that `network` was cut from.
  PhotoBatches(Model whole, FittedNetwork network, const PredictorOptions& options);

  /// How many pictures to fit at a time: a few runs' worth, and enough to occupy every core.
  size_t window() const;
  /// Whether the model's results say nothing of places in a picture.
  bool needs_no_pictures() const;
  /// Whether the last run has left the host's cores free.
  bool runs_beside_host() const { return runs_beside_host_; }

  /// The frames have planes.
  void fit(std::span<const Frame> frames, FittedPictures& fitted) const;
  /// The frames have only their `file`, and get no planes. One that cannot be read gets an `error`.
  void read(std::span<const Frame> frames, DecodingMemory& memory, FittedPictures& fitted) const;
  /// A result for each frame.
  std::vector<Result> run(const FittedPictures& fitted);
  /// If the host would take long over so many more pictures, waits until a CPU has its kernels. The
  /// session cannot know a job's length, and so would leave most of it to the host.
  void expect(size_t pictures, const FittedPictures& last_run);

 private:
  int64_t levels_in_picture() const { return how_.size.width * how_.size.height * 3; }
  std::vector<Input> inputs_of(const FittedPictures& fitted, int64_t first, int64_t rows) const;
  void fit_frame(const Frame& frame, float* levels) const;
  void fit_file(const std::string& file, std::vector<std::uint8_t>& memory, float* levels) const;

  Model whole_;
  FittedNetwork network_;
  std::map<std::string, Tensor> others_;
  Resampling how_;
  int64_t most_in_run_;
  Session session_;
  bool runs_beside_host_ = false;
  int64_t last_rows_ = 0;
  double host_seconds_for_picture_ = 0;  ///< In the last run; 0 unless the host answered it.
};

}  // namespace ocellus::media
