#pragma once

#include <ocellus/media/result.h>

namespace ocellus::media {

/// Writes detections as a COCO results file, which pycocotools can score.
class CocoWriter {
 public:
  /// The ids come from `annotations`, by file name and class name. Without it they are those of
  /// COCO's own sets. Throws if the classes' ids are in doubt, or if `path` is a file of another
  /// kind.
  CocoWriter(const std::filesystem::path& path, const Model& detector,
             const std::filesystem::path& annotations = {});
  CocoWriter(CocoWriter&&) noexcept;
  CocoWriter& operator=(CocoWriter&&) noexcept;
  /// Without finish(), nothing is written: a part of the results would pass for a low score.
  ~CocoWriter();

  /// `picture` names the file, where the frame does not. A result with an error adds nothing.
  /// Throws if the picture's id is in doubt, or has been added before.
  void add(const Result& result, const std::filesystem::path& picture = {});
  /// Gives the file its name.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ocellus::media
