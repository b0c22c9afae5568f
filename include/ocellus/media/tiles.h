// Runs a model from picture to picture in tiles.
#pragma once

#include <ocellus/session.h>

namespace ocellus::media {

struct TiledOutputs {
  std::vector<Tensor> tensors;  ///< In the model's order.
  Tier tier = Tier::Device;     ///< Of the last tile.
  /// Whether the model cannot give the whole picture's values in tiles, which were blended instead.
  /// The log has a warning that says why.
  bool is_blended = false;
};

/// A session whose memory is that of one tile, whatever the picture's size.
class TiledSession {
 public:
  /// `side` is a tile's, in the input's pixels; 0 chooses one. A network of a fixed size is tiled
  /// at that, and its frames are not fitted to it. Throws if the model cannot be tiled.
  explicit TiledSession(const Model& model, std::int64_t side = 0,
                        const SessionOptions& options = {});
  TiledSession(TiledSession&&) noexcept;
  TiledSession& operator=(TiledSession&&) noexcept;
  ~TiledSession();

  /// Takes the model's inputs, on the host.
  TiledOutputs run(const std::vector<Input>& inputs);
  /// The one that runs each tile.
  Session& session();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ocellus::media
