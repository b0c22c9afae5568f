// A model's outputs as pictures.
#pragma once

#include <ocellus/media/drawing.h>

#include <mutex>

namespace ocellus::media {

/// As u8 [1, height, width, channels], if it looks like an image. Floats are taken to span 0..1 if
/// they nearly do, and else 0..255.
std::optional<Tensor> as_picture(const Tensor& output);

/// The one picture that shows a result: its frame with the result drawn on it, or else the first
/// output that is a picture. Calls from several threads take turns.
class Presenter {
 public:
  /// Throws if it can tell that the model has neither.
  Presenter(const Model& model, const DrawOptions& options);

  Frame show(const Result& result);

 private:
  std::optional<Painter> painter_;
  bool stretches_;  ///< Whether the model stretches a frame to the proportions of its network.
  std::mutex mutex_;
  /// From floats to levels. One holds for a whole video, which would flicker otherwise.
  std::optional<float> factor_;
};

}  // namespace ocellus::media
