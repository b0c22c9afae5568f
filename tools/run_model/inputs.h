#pragma once

#include <ocellus/session.h>

#include "tools/common/arguments.h"
#include "tools/run_model/given_inputs.h"

namespace ocellus::cli {

/// A model, with any preprocessing in front, and a tensor for each of its inputs but the streams'.
struct Job {
  Model model;
  std::map<std::string, Tensor> tensors;
  GivenInputs streams;
  std::vector<std::string> photos;   ///< Several for one input. They make the only stream.
  std::string stream_input;          ///< The name of the frame that the streams give.
  std::string picture;               ///< The first file among the tensors that is one.
  std::optional<std::int64_t> tile;  ///< For a model from picture to picture.
  bool has_random_input = false;

  std::vector<Input> inputs() const;
  /// The first among the tensors. It has no planes if there is none.
  media::Frame frame() const;
};

/// Whether one of them is a picture or a stream.
bool has_frames(const GivenInputs& inputs);
/// Whether several of them are streams for one input.
bool has_several_streams(const GivenInputs& inputs);

/// Reads the files of -i, and matches them to the inputs of `opened`, which open_model gave. It
/// opens no stream.
Job prepare_job(const Model& opened, const GivenInputs& inputs, const RunArguments& arguments);

}  // namespace ocellus::cli
