// 3x3 convolutions on CPUs: winograd.cl. It takes 4x4 tiles of outputs where the others take
// pixels.
#include "backends/opencl/kernels/contraction/cpu_model.h"
#include "backends/opencl/kernels/contraction/words.h"
#include "backends/opencl/schedule/ranking.h"
#include "graph/primitives/cost.h"

namespace ocellus::opencl {
namespace {

Extent count_tiles(const Contraction& contraction) {
  return contraction.batch * ceil_div(contraction.rows.output, 4) *
         ceil_div(contraction.columns.output, 4);
}

struct WinogradSchedule {
  int64_t width = 1;
  // The register tile.
  int64_t tile_pixels = 1;
  int64_t tile_vectors = 1;
  // One item's share.
  int64_t item_tiles = 1;
  int64_t item_blocks = 1;
  int64_t chunk = 1;  ///< Depths whose weights are transformed at one time.

  void list(const FieldVisitor& visit) {
    visit("width", width);
    visit("tile_pixels", tile_pixels);
    visit("tile_vectors", tile_vectors);
    visit("item_tiles", item_tiles);
    visit("item_blocks", item_blocks);
    visit("chunk", chunk);
  }
  /// Of an input's vector. A loader gives at most 16 depths.
  int64_t depth_width(const Contraction& contraction) const {
    return std::min(
        {width, 16 / contraction.depths_in_word(), width_for(contraction.depth.fixed())});
  }
  int64_t pitch(const Contraction& contraction) const {
    return padded_depth(contraction.depth.fixed(), depth_width(contraction));
  }
  int64_t blocks(const Contraction& contraction) const {
    return ceil_div(contraction.channels, width * tile_vectors).fixed();
  }
  Extent items(const Contraction& contraction) const {
    return ceil_div(count_tiles(contraction), item_tiles) *
           ceil_div(blocks(contraction), item_blocks);
  }
};

bool takes_winograd(const Work& work) {
  if (!work.target.has_cpu_style() || !is_dense(work.primitive)) return false;
  const Contraction& contraction = *work.primitive.contraction();
  const auto suits = [](const Window& window) {
    return window.taps == 3 && window.stride == 1 && window.dilation == 1;
  };
  return contraction.groups.is(1) && has_fixed_channels(contraction) && suits(contraction.rows) &&
         suits(contraction.columns) && contraction.depth >= 8 && contraction.channels >= 8 &&
         has_constant_weights(work.program, *work.primitive.contraction()) &&
         (contraction.has_narrow_sums || !is_quantised(work.primitive));
}

int64_t stack_bytes(const Contraction& contraction, const WinogradSchedule& s) {
  const int64_t block = s.tile_vectors * s.width;
  return 4 * (36 * s.item_tiles * (s.pitch(contraction) + block) + 6 * s.chunk * block);
}

/// So that the transformed weights leave most of the first-level cache to the inputs and the sums.
int64_t choose_chunk(const Contraction& contraction, const WinogradSchedule& s) {
  constexpr int64_t kChunkBytes = 12 << 10;
  return std::min<int64_t>(contraction.depth.fixed(),
                           kChunkBytes / (6 * 4 * s.tile_vectors * s.width));
}

double winograd_cycles(const Contraction& contraction, const WinogradSchedule& s,
                       const Target& target) {
  // For one vector of one tile, or of one depth of the weights.
  constexpr int64_t kInputCycles = 170;
  constexpr int64_t kResultCycles = 170;
  constexpr int64_t kWeightCycles = 90;
  // For a vector of sums, and for a register tile, at each chunk.
  constexpr int64_t kSpilledSumCycles = 4;
  constexpr int64_t kChunkCycles = 10;
  constexpr double kUncachedStackFactor = 1.12;
  constexpr double kUnevenStartRounds = 0.15;
  const int64_t transforms =
      (s.item_tiles * ceil_div(contraction.depth, s.depth_width(contraction)) * kInputCycles +
       s.item_blocks * s.tile_vectors *
           (s.item_tiles * kResultCycles + contraction.depth * kWeightCycles))
          .fixed();
  const int64_t passes = 36 * s.item_blocks * s.item_tiles / s.tile_pixels;
  // The sums are loaded and stored for each chunk.
  const int64_t pauses = (ceil_div(contraction.depth, s.chunk) *
                          (kSpilledSumCycles * s.tile_pixels * s.tile_vectors + kChunkCycles))
                             .fixed();
  double item = static_cast<double>(transforms + passes * pauses) +
                static_cast<double>(passes) * static_cast<double>(contraction.depth.fixed()) *
                    term_cycles(s.tile_pixels, s.tile_vectors, s.width);
  if (stack_bytes(contraction, s) > kCachedWeightBytes) item *= kUncachedStackFactor;
  return item *
         (static_cast<double>(ceil_div(s.items(contraction), target.device.compute_units).fixed()) +
          kUnevenStartRounds);
}

std::vector<Candidate> winograd_candidates(const Work& work, size_t count) {
  const Layer layer = make_layer(with_depth_in_words(work.primitive));
  const Contraction& contraction = layer.typical;
  const Target& target = work.target;
  Ranking<WinogradSchedule> ranking;
  const int64_t tiles = count_tiles(contraction).fixed();
  // The instructions for words take whole registers, and their products need one to spare.
  const bool is_narrow = contraction.depths_in_word() > 1;
  WinogradSchedule s{.width = target.device.floats.vector_width};
  if (!is_narrow)
    s.width = std::min(
        {s.width, width_for(contraction.channels.fixed()), width_for(contraction.depth.fixed())});
  for (s.tile_vectors = 1; s.tile_vectors <= 4; ++s.tile_vectors) {
    s.chunk = choose_chunk(contraction, s);
    const int64_t most =
        std::min(most_tile_pixels(s.tile_vectors, target, is_narrow ? 1 : 0), tiles);
    for (s.tile_pixels = most; s.tile_pixels >= std::max<int64_t>(most / 2, 1); --s.tile_pixels) {
      Ranking<WinogradSchedule> shares;
      for (const int64_t item_tiles : part_sizes(tiles, s.tile_pixels)) {
        for (const int64_t blocks : part_sizes(s.blocks(contraction), 1)) {
          s.item_tiles = item_tiles;
          s.item_blocks = blocks;
          if (stack_bytes(contraction, s) <= target.private_bytes())
            shares.add(mean_cost(layer,
                                 [&](const Contraction& each) {
                                   return winograd_cycles(each, s, target);
                                 }),
                       s);
        }
      }
      for (const auto& [cycles, best] : shares.best(3)) ranking.add(cycles, best);
    }
  }
  return ranking.estimated(count);
}

Kernel emit_winograd(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<WinogradSchedule>(parameters);
  ContractionWriter writer(work);
  const Contraction contraction =
      *with_depth_in_words({.kind = writer.contraction()}).contraction();
  write_word_functions(writer, work.target, s.depth_width(contraction), s.width, s.tile_vectors,
                       WeightOrder::DepthThenTaps);
  writer.draft.define({{"TILE_PIXELS", s.tile_pixels},
                       {"TILE_VECTORS", s.tile_vectors},
                       {"ITEM_TILES", s.item_tiles},
                       {"ITEM_BLOCKS", s.item_blocks},
                       {"CHUNK", s.chunk},
                       {"WORDS", contraction.depth},
                       {"DEPTHS_IN_WORD", contraction.depths_in_word()},
                       {"PITCH", s.pitch(contraction)}});
  return writer.finish(
      "kernels/winograd/winograd.cl", s.items(contraction),
      fmt::format("winograd: tile {}x{}, item {}x{}, {} items", s.tile_pixels,
                  s.tile_vectors * s.width, s.item_tiles, s.item_blocks * s.tile_vectors * s.width,
                  in_words(s.items(contraction))));
}

}  // namespace

extern const Family winograd_family = {"winograd", takes_winograd, winograd_candidates,
                                       emit_winograd};

}  // namespace ocellus::opencl
