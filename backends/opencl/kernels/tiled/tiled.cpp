// Dense Contractions on GPUs, and on any device where no other family has a schedule: tiled.cl.
#include "backends/opencl/kernels/contraction/words.h"
#include "backends/opencl/schedule/launch_bounds.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

struct TiledSchedule {
  int64_t width = 1;
  int64_t depth_width = 1;
  // The register tile.
  int64_t tile_pixels = 1;
  int64_t tile_vectors = 1;
  // The work-group, in items along the channels, the pixels and the reduction.
  int64_t group_vectors = 1;
  int64_t group_pixels = 1;
  int64_t k_splits = 1;
  int64_t stages_input = 0;  ///< 1 to compute it once, into local memory.

  void list(const FieldVisitor& visit) {
    visit("width", width);
    visit("depth_width", depth_width);
    visit("tile_pixels", tile_pixels);
    visit("tile_vectors", tile_vectors);
    visit("group_vectors", group_vectors);
    visit("group_pixels", group_pixels);
    visit("k_splits", k_splits);
    visit("stages_input", stages_input);
  }
  int64_t group_size() const { return group_vectors * group_pixels * k_splits; }
  Extent groups(const Contraction& contraction) const {
    return contraction.groups * ceil_div(contraction.pixels(), tile_pixels * group_pixels) *
           ceil_div(contraction.channels, width * tile_vectors * group_vectors);
  }
  int64_t local_bytes(const Contraction& contraction) const {
    const int64_t sums = k_splits > 1 ? group_size() * tile_pixels * tile_vectors * width : 0;
    if (stages_input == 0) return 4 * sums;
    return 4 * std::max<int64_t>(sums, (group_pixels * tile_pixels *
                                        (round_up(contraction.depth, depth_width) + depth_width))
                                           .fixed());
  }
};

int64_t largest_power_dividing(int64_t extent, int64_t limit) {
  return std::min(extent & -extent, limit);
}

TiledSchedule choose_tiled(const Contraction& contraction, const Target& target) {
  const int64_t pixels = contraction.pixels().fixed();
  TiledSchedule s{.width = std::min<int64_t>(4, width_for(contraction.channels.fixed())),
                  .depth_width = largest_power_dividing(contraction.depth.fixed(), 4)};
  const int64_t vectors = ceil_div(contraction.channels, s.width).fixed();
  const int64_t outputs = (pixels * vectors * contraction.groups).fixed();
  const int64_t wanted_items = target.items_to_fill() * 3 / 4;
  const int64_t depth_vectors = (contraction.depth / s.depth_width).fixed();
  const int64_t limit = std::min<int64_t>(target.device.groups.max_size, 256);

  // A split should have a few iterations to make; what split-K cannot supply, smaller tiles must.
  int64_t most_splits = 1;
  while (most_splits < 32 && 2 * most_splits <= depth_vectors &&
         4 * most_splits <= depth_vectors * contraction.taps()) {
    most_splits *= 2;
  }
  s.tile_pixels = std::min<int64_t>(8, width_for(pixels));
  if (outputs / s.tile_pixels < wanted_items) s.tile_pixels = std::min<int64_t>(4, s.tile_pixels);
  while (s.tile_pixels > 1 && outputs / s.tile_pixels * most_splits < wanted_items / 2)
    s.tile_pixels /= 2;
  if (outputs / s.tile_pixels >= 4 * wanted_items && vectors % 16 == 0) s.tile_vectors = 2;
  while (s.k_splits < most_splits && outputs / s.tile_pixels * s.k_splits < wanted_items)
    s.k_splits *= 2;

  // With many splits the loads are the limit, and a wider tile shares more of them.
  if (s.k_splits == 32 && s.tile_pixels == 4 && vectors % 16 == 0 && contraction.taps() > 1)
    s.tile_vectors = 2;
  s.group_vectors =
      std::min({width_for(vectors / s.tile_vectors), int64_t{s.k_splits > 2 ? 8 : 16}, limit});
  s.k_splits = std::min(s.k_splits, limit / s.group_vectors);
  s.group_pixels =
      std::min(width_for(ceil_div(pixels, s.tile_pixels)), limit / s.group_vectors / s.k_splits);
  while (s.group_pixels > 1 && s.group_size() > 64 &&
         s.groups(contraction) < 2 * target.device.compute_units) {
    s.group_pixels /= 2;
  }
  while (s.k_splits > 1 && s.local_bytes(contraction) > target.device.memory.local_bytes)
    s.k_splits /= 2;
  return s;
}

/// Few pixels and many channels to a group, since each group computes its pixels' input.
TiledSchedule choose_staging(const Contraction& contraction, const Target& target) {
  const TiledSchedule plain = choose_tiled(contraction, target);
  TiledSchedule s{plain.width, plain.depth_width,
                  std::min<int64_t>(4, width_for(contraction.pixels().fixed()))};
  s.stages_input = 1;
  const int64_t limit = std::min<int64_t>(target.device.groups.max_size, 256);
  s.group_vectors =
      std::min({width_for(ceil_div(contraction.channels, s.width).fixed()), int64_t{16}, limit});
  s.k_splits = std::min(width_for(ceil_div(contraction.depth, 8 * s.depth_width).fixed()),
                        limit / s.group_vectors);
  s.group_pixels =
      std::min(width_for(contraction.pixels().fixed()), limit / s.group_vectors / s.k_splits);
  while (s.tile_pixels > 1 && (s.groups(contraction) < target.device.compute_units / 2 ||
                               s.local_bytes(contraction) > target.device.memory.local_bytes))
    s.tile_pixels /= 2;
  return s.local_bytes(contraction) <= target.device.memory.local_bytes ? s : plain;
}

/// Gives a work-group whose items work together the size that its launch prescribes.
void widen_group(TiledSchedule& s, const Contraction& contraction, const LaunchBounds& bounds) {
  while (s.local_bytes(contraction) > 0 && s.group_size() < bounds.group_size) {
    const bool has_depth_to_share =
        s.k_splits < 64 && 2 * s.k_splits <= contraction.depth / s.depth_width;
    (has_depth_to_share ? s.k_splits : s.group_pixels) *= 2;
    if (!has_depth_to_share && s.tile_pixels > 1) s.tile_pixels /= 2;
  }
}

/// Ranks the other schedules by their distance from the rule's.
void add_neighbours(Ranking<TiledSchedule>& ranking, const TiledSchedule& rule,
                    const Contraction& contraction, const Target& target) {
  const int64_t vectors = ceil_div(contraction.channels, rule.width).fixed();
  TiledSchedule s = rule;
  for (s.tile_pixels = 1; s.tile_pixels <= std::min<int64_t>(8, contraction.pixels().fixed());
       s.tile_pixels *= 2) {
    for (s.tile_vectors = 1; s.tile_vectors <= 2; ++s.tile_vectors) {
      for (s.group_vectors = 1;
           s.group_vectors <= std::min<int64_t>(32, width_for(vectors) / s.tile_vectors);
           s.group_vectors *= 2) {
        for (s.k_splits = 1;
             s.k_splits <= std::min<int64_t>(64, (contraction.depth / s.depth_width).fixed());
             s.k_splits *= 2) {
          for (s.group_pixels = 1;
               s.group_size() <= std::min<int64_t>(target.device.groups.max_size, 256);
               s.group_pixels *= 2) {
            const double distance = octaves(s.tile_pixels, rule.tile_pixels) +
                                    octaves(s.tile_vectors, rule.tile_vectors) +
                                    octaves(s.group_vectors, rule.group_vectors) +
                                    octaves(s.k_splits, rule.k_splits) +
                                    octaves(s.group_size(), rule.group_size());
            if (distance > 0 && s.group_size() >= 32 &&
                s.local_bytes(contraction) <= target.device.memory.local_bytes)
              ranking.add(distance, s);
          }
        }
      }
    }
  }
}

bool takes_tiled(const Work& work) { return is_dense(work.primitive); }

bool can_run_tiled(const Work& work) { return work.primitive.contraction() != nullptr; }

std::vector<Candidate> tiled_candidates(const Work& work, size_t count) {
  Contraction contraction = make_layer(with_depth_in_words(work.primitive)).typical;
  // An odd depth is loaded one by one, as a run-time depth must be.
  if (!work.primitive.contraction()->depth.is_fixed())
    contraction.depth = contraction.depth / 2 * 2 + 1;
  const Target& target = work.target;
  Ranking<TiledSchedule> ranking;
  if (target.has_cpu_style()) {
    // The instructions for words take whole registers.
    const int64_t widest = target.device.floats.vector_width;
    const int64_t width = contraction.depths_in_word() > 1
                              ? widest
                              : std::min(widest, width_for(contraction.channels.fixed()));
    ranking.add(0, {width, 1, std::min<int64_t>(contraction.pixels().fixed(), 6),
                    contraction.channels > width ? 2 : 1});
  } else {
    TiledSchedule rule = has_expensive_input(contraction) ? choose_staging(contraction, target)
                                                          : choose_tiled(contraction, target);
    widen_group(rule, contraction, launch_bounds(work));
    ranking.add(0, rule);
    if (count > 1) add_neighbours(ranking, rule, contraction, target);
  }
  return ranking.ordered(count, Preference::Fallback);
}

Kernel emit_tiled(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<TiledSchedule>(parameters);
  ContractionWriter writer(work);
  const Contraction& contraction = writer.contraction();
  write_word_functions(writer, work.target, s.depth_width, s.width,
                       s.tile_vectors * s.group_vectors);
  writer.draft.define({{"TILE_PIXELS", s.tile_pixels},
                       {"TILE_VECTORS", s.tile_vectors},
                       {"GROUP_VECTORS", s.group_vectors},
                       {"GROUP_PIXELS", s.group_pixels},
                       {"K_SPLITS", s.k_splits},
                       {"STAGES_INPUT", s.stages_input}});
  Needs& needs = writer.draft.needs;
  needs.group_size = s.group_size();
  needs.local_bytes = s.local_bytes(contraction);
  needs.own_group = needs.local_bytes > 0;
  return writer.finish(
      "kernels/tiled/tiled.cl", s.groups(contraction),
      fmt::format("tiled: tile {}x{}, group {}x{}, split-K {}, {} groups{}", s.tile_pixels,
                  s.tile_vectors * s.width, s.group_pixels, s.group_vectors, s.k_splits,
                  in_words(s.groups(contraction)), s.stages_input != 0 ? ", staged" : ""));
}

}  // namespace

extern const Family tiled_family = {"tiled", takes_tiled, tiled_candidates, emit_tiled,
                                    can_run_tiled};

}  // namespace ocellus::opencl
