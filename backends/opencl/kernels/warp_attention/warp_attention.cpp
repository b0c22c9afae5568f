// Attention on tensor cores: warp_attention.cl.
#include "backends/opencl/kernels/attention/draft.h"
#include "backends/opencl/kernels/tensor_cores/fragments.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

Extent count_warps(const Attention& attention) {
  return attention.heads * ceil_div(attention.queries, 16);
}

bool takes_warp_attention(const Work& work) {
  const Capabilities& device = work.target.device;
  const Attention* attention = work.primitive.attention();
  return attention != nullptr && attention->takes_halves && device.has_tensor_cores &&
         device.max_group_size >= kWarp;
}

std::vector<Offer> offer_warp_attention(const Work& work, size_t count) {
  const Capabilities& device = work.target.device;
  const int64_t warps = count_warps(*work.primitive.attention()).present();
  const int64_t rule = warps >= 8 * device.compute_units ? 4 : warps > device.compute_units ? 2 : 1;
  Ranking<int64_t> ranking;
  for (int64_t in_group = 1; in_group <= std::min<int64_t>(8, device.max_group_size / kWarp);
       in_group *= 2)
    ranking.add(octaves(in_group, rule), in_group);
  std::vector<Offer> offers;
  for (const auto& [distance, in_group] : ranking.best(count))
    offers.push_back({distance, {{"group_warps", in_group}}});
  return offers;
}

Kernel emit_warp_attention(const Work& work, const Parameters& parameters) {
  const Attention& attention = *work.primitive.attention();
  const int64_t in_group = parameters.at("group_warps");
  Draft draft(work.program, work.primitive.output);
  need_tensor_cores(draft.needs, in_group);
  FunctionWriter functions = start_attention(draft, attention);
  functions.write_half_loader("load_query", {kHead, kQuery, kFeature}, kFeature, attention.features,
                              attention.query);
  functions.write_half_loader("load_key", {kHead, kKey, kFeature}, kFeature, attention.features,
                              attention.key);
  functions.write_half_loader("load_value", {kHead, kKey, kValueChannel}, kValueChannel,
                              attention.channels, attention.value);
  functions.write_function_of_sum("score", {kHead, kQuery, kKey}, {kQuery, attention.queries, 1},
                                  attention.score);
  functions.write_store({kHead, kQuery, kValueChannel}, {kValueChannel, attention.channels, 8},
                        work.primitive);
  const Extent warps = count_warps(attention);
  return draft.finish({"kernels/warp_attention/warp_attention.cl"}, ceil_div(warps, in_group),
                      fmt::format("attention on tensor cores: {} warps", in_words(warps)));
}

}  // namespace

extern const Family warp_attention_family = {"warp_attention", takes_warp_attention,
                                             offer_warp_attention, emit_warp_attention};

}  // namespace ocellus::opencl
