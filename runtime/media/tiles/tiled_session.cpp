// Runs the tiles row by row. Those of a row are joined into a strip, and the strips into the whole.
#include <ocellus/media/tiles.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "runtime/import/image_input.h"
#include "runtime/media/tiles/mosaic.h"
#include "runtime/media/tiles/tile_row.h"
#include "runtime/model_access.h"

namespace ocellus::media {
namespace {

/// The rows' first, and then the columns'.
using TileGrid = std::array<TileRow, 2>;

/// One output, as it is put together along one axis.
class JoinedOutput {
 public:
  /// `part` is the first of the parts, which all have its shape.
  JoinedOutput(const TileRow& row, size_t output, size_t axis, const Tensor& part, bool mixes)
      : row_(row), axis_(axis), extent_(part.shape()[axis]), mixes_(mixes), whole_{part, nullptr} {
    if (row.outputs.empty()) return;
    const ReceptiveField::Output& own = row.outputs[output];
    scale_ = own.pixels > 0 ? static_cast<double>(own.elements) / static_cast<double>(own.pixels)
                            : static_cast<double>(extent_) / static_cast<double>(row.side);
    const int64_t padding = row.starts.back() + row.side - row.length;
    Shape shape = part.shape();
    shape[axis] = std::max<int64_t>(scaled(row.starts.back()) + extent_ - scaled(padding), 1);
    whole_ = allocate(part.type(), shape);
  }

  void add(size_t tile, const Tensor& part) const {
    if (whole_.data == nullptr) return;
    Joint joint{scaled(row_.starts[tile])};
    const int64_t overlap = tile > 0 ? scaled(row_.starts[tile - 1]) + extent_ - joint.place : 0;
    if (overlap < 0)
      fail(ErrorCode::Unsupported, "tiles of {} pixels give too little to be joined", row_.side);
    // The quarter at each end of an overlap has seen most of its tile's edge.
    if (row_.obstacle.empty()) {
      joint.skipped = std::min(scaled(row_.margin), overlap);
    } else {
      joint.skipped = overlap / (mixes_ ? 4 : 2);
      joint.blended = mixes_ ? overlap / 2 : 0;
    }
    paste_along(whole_, part, axis_, joint);
  }

  const Tensor& tensor() const { return whole_.tensor; }

 private:
  int64_t scaled(int64_t pixels) const {
    return std::llround(static_cast<double>(pixels) * scale_);
  }

  const TileRow& row_;
  size_t axis_;
  int64_t extent_;
  bool mixes_;
  double scale_ = 1;
  NewTensor whole_;  ///< Without data, it is the only part itself.
};

/// Whether the mean of two of its values has a meaning, as that of two classes has not.
bool holds_levels(const TensorInfo& output) {
  const std::optional<ImageInput> image = as_image(output);
  return is_float(output.type) || !output.scale.empty() || (image && image->channels == 3);
}

size_t output_row_axis(const TileGrid& grid, size_t output, const std::string& name,
                       const Shape& shape) {
  const auto followed = [&](size_t which) {
    return grid[which].outputs.empty() ? std::nullopt : grid[which].outputs[output].axis;
  };
  const std::optional<size_t> rows = followed(0);
  const std::optional<size_t> columns = followed(1);
  const size_t axis = rows      ? *rows
                      : columns ? *columns - 1
                                : row_axis_of(shape, grid[0].side, grid[1].side).value_or(SIZE_MAX);
  if (axis >= shape.size() || axis + 1 == shape.size() || columns.value_or(axis + 1) != axis + 1) {
    fail(ErrorCode::Unsupported, "output '{}' of a tile is {}, which is no picture of that tile",
         name, to_string(shape));
  }
  return axis;
}

}  // namespace

struct TiledSession::State {
  State(const Model& model, int64_t given_side, const SessionOptions& options)
      : tiled(model), side(given_side), session(tiled.model, options) {}

  /// In the model's order.
  std::vector<TensorView> views_of(const std::vector<Input>& inputs) const {
    const std::vector<TensorInfo>& infos = tiled.model.inputs();
    for (const Input& input : inputs) position_of(infos, input.name, "input");
    std::vector<TensorView> views;
    for (const TensorInfo& info : infos) {
      const auto given = std::ranges::find(inputs, info.name, &Input::name);
      if (given == inputs.end() || !std::holds_alternative<TensorView>(given->tensor))
        fail(ErrorCode::InvalidInput, "input '{}' must be given, on the host", info.name);
      const TensorView& view = views.emplace_back(std::get<TensorView>(given->tensor));
      TensorInfo of_any_size = info;
      if (const std::optional<size_t> rows = tiled.row_axes[views.size() - 1])
        std::fill_n(of_any_size.shape.value().begin() + static_cast<int>(*rows), 2, Dimension());
      check_input(of_any_size, view.type(), view.shape());
    }
    return views;
  }

  const TileGrid& grid_for(const std::vector<TensorView>& views) {
    std::vector<Shape> shapes;
    for (const TensorView& view : views) shapes.push_back(view.shape());
    if (shapes == last_shapes) return grid;
    grid = in_context("it cannot be run in tiles", [&] {
      return TileGrid{lay_tiles(tiled, shapes, 0, side), lay_tiles(tiled, shapes, 1, side)};
    });
    last_shapes = std::move(shapes);
    for (const TileRow& row : grid) {
      if (row.obstacle.empty() || std::exchange(has_warned, true)) continue;
      log_warning(
          fmt::format("the tiles are blended, and differ from a run on the whole picture, since {}",
                      row.obstacle));
    }
    return grid;
  }

  PendingOutputs submit(const std::vector<TensorView>& views, std::array<size_t, 2> tile) {
    std::vector<Input> inputs;
    std::vector<TensorView> padded;  // A view of a padded part does not keep it alive.
    for (size_t i = 0; i < views.size(); ++i) {
      TensorView part = views[i];
      for (size_t which = 0; which < grid.size(); ++which) {
        const TileRow& row = grid[which];
        const std::optional<PictureAxis>& along = row.pictures[i];
        if (!along) continue;
        part = padded.emplace_back(
            cut_along(part, along->axis, row.starts[tile[which]] / along->pixels,
                      ceil_div(row.side, along->pixels), tiled.has_pairs && which == 1 ? 2 : 1));
      }
      inputs.push_back({tiled.model.inputs()[i].name, part});
    }
    return session.submit(inputs);
  }

  TiledModel tiled;
  int64_t side;
  Session session;
  std::vector<Shape> last_shapes;  ///< What `grid` is for.
  TileGrid grid;
  bool has_warned = false;
};

TiledSession::TiledSession(const Model& model, int64_t side, const SessionOptions& options)
    : state_(std::make_unique<State>(model, side, options)) {
  constexpr int64_t kLeastSide = 8;
  if (side != 0 && side < kLeastSide)
    fail(ErrorCode::InvalidInput, "a tile's side is {}, but must be at least {}", side, kLeastSide);
  const auto& [height, width] = state_->tiled.size;
  if (side != 0 && height && width && (side != *height || side != *width)) {
    fail(ErrorCode::InvalidInput,
         "the network takes only {}x{}, so its tiles cannot have a side of {}: give none", *width,
         *height, side);
  }
}

TiledSession::TiledSession(TiledSession&&) noexcept = default;
TiledSession& TiledSession::operator=(TiledSession&&) noexcept = default;
TiledSession::~TiledSession() = default;

Session& TiledSession::session() { return state_->session; }

TiledOutputs TiledSession::run(const std::vector<Input>& inputs) {
  const std::vector<TensorView> views = state_->views_of(inputs);
  const TileGrid& grid = state_->grid_for(views);
  const std::vector<TensorInfo>& infos = state_->tiled.model.outputs();
  const size_t columns = grid[1].starts.size();
  const size_t count = grid[0].starts.size() * columns;
  TiledOutputs result{.is_blended = !grid[0].obstacle.empty() || !grid[1].obstacle.empty()};
  if (grid[0].outputs.empty() && grid[1].outputs.empty()) {
    const Outputs whole = state_->session.run(inputs);
    return {{whole.begin(), whole.end()}, whole.tier()};
  }
  std::vector<size_t> axes;
  std::vector<JoinedOutput> strips;
  std::vector<JoinedOutput> wholes;
  std::deque<PendingOutputs> running;
  for (size_t tile = 0; tile < count; ++tile) {
    // The device has the next tile while this one is pasted.
    for (size_t next = tile + running.size(); next < std::min(tile + 2, count); ++next)
      running.push_back(state_->submit(views, {next / columns, next % columns}));
    const Outputs parts = running.front().get();
    running.pop_front();
    result.tier = parts.tier();
    if (tile % columns == 0) strips.clear();
    for (size_t i = 0; i < infos.size(); ++i) {
      if (tile == 0) axes.push_back(output_row_axis(grid, i, infos[i].name, parts[i].shape()));
      if (tile % columns == 0)
        strips.emplace_back(grid[1], i, axes[i] + 1, parts[i], holds_levels(infos[i]));
      strips[i].add(tile % columns, parts[i]);
      if ((tile + 1) % columns != 0) continue;
      if (tile < columns)
        wholes.emplace_back(grid[0], i, axes[i], strips[i].tensor(), holds_levels(infos[i]));
      wholes[i].add(tile / columns, strips[i].tensor());
    }
  }
  for (const JoinedOutput& whole : wholes) result.tensors.push_back(whole.tensor());
  return result;
}

}  // namespace ocellus::media
