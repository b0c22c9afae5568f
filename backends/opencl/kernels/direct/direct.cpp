// Dense Contractions on GPUs, in register tiles without local memory: direct.cl. Its three families
// load their operands from buffers, through images, or once for a whole sub-group.
#include "backends/opencl/kernels/contraction/words.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

enum class Loading : std::uint8_t { Buffers, Images, Broadcast };
constexpr std::string_view kLoadingNames[] = {"direct", "images", "broadcast"};

/// A k-tile has up to 4 depths by 4 vectors of weights, one for each item.
constexpr int64_t kSubGroupSize = 16;
/// The weights of several layers share a buffer of up to this size.
constexpr int64_t kLeastImageBytes = 256 << 20;

struct DirectSchedule {
  int64_t width = 4;
  int64_t depth_width = 4;
  // The register tile.
  int64_t tile_pixels = 1;
  int64_t tile_vectors = 1;
  // The work-group, in items along the channels and along the pixels.
  int64_t group_vectors = 1;
  int64_t group_runs = 1;

  void list(const FieldVisitor& visit) {
    visit("width", width);
    visit("depth_width", depth_width);
    visit("tile_pixels", tile_pixels);
    visit("tile_vectors", tile_vectors);
    visit("group_vectors", group_vectors);
    visit("group_runs", group_runs);
  }
  Extent runs(const Contraction& contraction) const {
    return contraction.batch * contraction.rows.output *
           ceil_div(contraction.columns.output, tile_pixels);
  }
  Extent items(const Contraction& contraction) const {
    return contraction.groups * runs(contraction) *
           ceil_div(contraction.channels, width * tile_vectors);
  }
  Extent groups(const Contraction& contraction) const {
    return contraction.groups * ceil_div(runs(contraction), group_runs) *
           ceil_div(contraction.channels, width * tile_vectors * group_vectors);
  }
};

bool multiplies_halves(const Work& work) {
  return work.target.multiplies_halves() && work.primitive.takes_halves() &&
         has_constant_weights(work.program, *work.primitive.contraction());
}

/// Whether an image can span any buffer that the plan's tensors may lie in.
bool fits_images(const Work& work) {
  int64_t bytes = 0;
  for (const Primitive& primitive : work.program.primitives) {
    const Extent own = work.program.tensors[primitive.output].bytes();
    // A run-time size has no bound but that of a buffer.
    bytes +=
        own.is_fixed() ? round_up(own.present(), 64) : work.target.device.memory.max_buffer_bytes;
  }
  for (const TensorId id : work.primitive.reads()) {
    if (const auto& data = work.program.tensors[id].data)
      bytes = std::max(bytes, 8 * static_cast<int64_t>(data->size()));
  }
  const Capabilities& device = work.target.device;
  const int64_t texel_bytes = work.target.precision == Precision::Fp32 ? 16 : 8;
  return std::min(std::max(bytes, kLeastImageBytes), device.memory.max_buffer_bytes) <=
         texel_bytes * device.memory.image_texels;
}

template <Loading kLoading>
bool can_run_direct(const Work& work) {
  const Target& target = work.target;
  if (!is_dense(work.primitive)) return false;
  const Contraction& contraction = *work.primitive.contraction();
  if (target.has_cpu_style())
    return kLoading == Loading::Buffers && contraction.depths_in_word() == 1;
  if (kLoading == Loading::Images)
    return contraction.type() == DataType::F32 && has_fixed_channels(contraction) &&
           fits_images(work);
  return kLoading == Loading::Buffers ||
         (target.device.groups.has_sub_groups && target.device.groups.max_size >= kSubGroupSize);
}

template <Loading kLoading>
bool takes_direct(const Work& work) {
  const Target& target = work.target;
  const std::string_view name = kLoadingNames[static_cast<size_t>(kLoading)];
  const bool is_wanted = target.style == Schedule::Mobile || target.favourite_family == name ||
                         target.forced_family == name;
  return is_wanted && can_run_direct<kLoading>(work);
}

/// With the work-group that the device likes.
DirectSchedule with_group(DirectSchedule s, const Contraction& contraction, const Target& target,
                          Loading loading) {
  if (target.has_cpu_style()) return s;
  if (loading == Loading::Broadcast) {
    s.group_runs = kSubGroupSize;
    return s;
  }
  const DirectTiles& tiles = target.quirks.tuning.tiles;
  const int64_t items =
      std::min(tiles.group_size > 0 ? tiles.group_size : target.device.groups.wave_size,
               target.device.groups.max_size);
  const int64_t across = ceil_div(contraction.channels, s.width * s.tile_vectors).fixed();
  // Items past the last channel would be idle, and so would those past a few pixels.
  s.group_vectors = std::min(tiles.group_vectors, across & -across);
  s.group_vectors =
      std::max(s.group_vectors, items / std::min(items, width_for(s.runs(contraction).fixed())));
  s.group_vectors = std::min({s.group_vectors, width_for(across), items});
  s.group_runs = items / s.group_vectors;
  return s;
}

template <Loading kLoading>
std::vector<Candidate> direct_candidates(const Work& work, size_t count) {
  const Target& target = work.target;
  const Contraction contraction = make_layer(with_depth_in_words(work.primitive)).typical;
  const int64_t depth =
      work.primitive.contraction()->depth.is_fixed() ? contraction.depth.present() : 1;
  const ItemTile& tile = multiplies_halves(work) ? target.quirks.tuning.tiles.halves
                                                 : target.quirks.tuning.tiles.floats;
  DirectSchedule rule{
      .width = std::min<int64_t>(4, width_for(contraction.channels.fixed())),
      .depth_width = std::min<int64_t>(depth & -depth, 4),
      .tile_pixels = std::min(tile.pixels, width_for(contraction.columns.output.fixed()))};
  const int64_t vectors = ceil_div(contraction.channels, rule.width).fixed();
  rule.tile_vectors = std::min(tile.vectors, width_for(vectors));
  const bool fills_device = rule.items(contraction) >= target.items_to_fill() / 2;
  while (rule.items(contraction) < target.items_to_fill() &&
         rule.tile_pixels * rule.tile_vectors > 1)
    (rule.tile_pixels >= rule.tile_vectors ? rule.tile_pixels : rule.tile_vectors) /= 2;

  Ranking<DirectSchedule> ranking;
  DirectSchedule s = rule;
  for (s.tile_pixels = 1;
       s.tile_pixels <= std::min<int64_t>(8, width_for(contraction.columns.output.fixed()));
       s.tile_pixels *= 2) {
    for (s.tile_vectors = 1; s.tile_vectors <= std::min<int64_t>(4, width_for(vectors)) &&
                             s.tile_pixels * s.tile_vectors <= 16;
         s.tile_vectors *= 2) {
      ranking.add(
          octaves(s.tile_pixels, rule.tile_pixels) + octaves(s.tile_vectors, rule.tile_vectors),
          with_group(s, contraction, target, kLoading));
    }
  }
  // Where there is local memory, other families take the small layers, and split their depth.
  const bool is_mobile = target.style == Schedule::Mobile;
  const bool is_favourite =
      target.favourite_family == kLoadingNames[static_cast<size_t>(kLoading)] &&
      (is_mobile || (fills_device && !has_expensive_input(contraction)));
  const bool is_usual = is_mobile && kLoading == Loading::Buffers;
  return ranking.ordered(count, is_favourite ? Preference::Favourite
                                : is_usual   ? Preference::Usual
                                             : Preference::Reluctant);
}

void define_operands(Source& source, const DirectSchedule& s, bool in_halves) {
  source.define("IN_HALVES", in_halves ? 1 : 0);
  source.define("TERMS", in_halves ? vector_of("half", s.depth_width) : "INPUT_VECTOR");
  source.define("LOAD_TERMS", in_halves ? "NAME(load_input_halves)" : "NAME(load_input)");
  source.define("FACTORS", in_halves ? vector_of("half", s.width) : "VECTOR");
  source.define("LOAD_FACTORS", in_halves ? "NAME(load_weight_halves)" : "NAME(load_weight)");
  source.define("TO_SUMS", "convert_" + vector_of("float", s.width));
}

template <Loading kLoading>
Kernel emit_direct(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<DirectSchedule>(parameters);
  ContractionWriter writer(work);
  const Contraction& contraction = writer.contraction();
  Draft& draft = writer.draft;
  draft.reads_images = kLoading == Loading::Images;
  draft.multiplies_halves = multiplies_halves(work);
  write_word_functions(writer, work.target, s.depth_width, s.width,
                       s.tile_vectors * s.group_vectors);
  define_operands(draft.source, s, multiplies_halves(work));
  draft.define({{"TILE_PIXELS", s.tile_pixels},
                {"TILE_VECTORS", s.tile_vectors},
                {"GROUP_VECTORS", s.group_vectors},
                {"GROUP_RUNS", s.group_runs},
                {"HAS_SHORT_RUNS", !is_multiple(index(contraction.columns.output), s.tile_pixels)},
                {"BROADCASTS", kLoading == Loading::Broadcast}});
  draft.needs.group_size = s.group_vectors * s.group_runs;
  draft.needs.own_group = draft.needs.is_sub_group = kLoading == Loading::Broadcast;
  return writer.finish(
      "kernels/direct/direct.cl", s.groups(contraction),
      fmt::format("{}: tile {}x{}, group {}x{}, {} groups{}",
                  kLoadingNames[static_cast<size_t>(kLoading)], s.tile_pixels,
                  s.tile_vectors * s.width, s.group_runs, s.group_vectors,
                  in_words(s.groups(contraction)), multiplies_halves(work) ? ", in halves" : ""));
}

template <Loading kLoading>
constexpr Family family_with() {
  return {kLoadingNames[static_cast<size_t>(kLoading)], takes_direct<kLoading>,
          direct_candidates<kLoading>, emit_direct<kLoading>, can_run_direct<kLoading>};
}

}  // namespace

extern const Family direct_family = family_with<Loading::Buffers>();
extern const Family images_family = family_with<Loading::Images>();
extern const Family broadcast_family = family_with<Loading::Broadcast>();

}  // namespace ocellus::opencl
