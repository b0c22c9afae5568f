// A Sort, with each list on one item: sort.cl.
#include "backends/opencl/emit/emitter.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

bool takes_sort(const Work& work) { return std::holds_alternative<Sort>(work.primitive.kind); }

std::vector<Candidate> sort_candidates(const Work& work, size_t count) {
  const int64_t length = typical(std::get<Sort>(work.primitive.kind).length);
  std::vector<Candidate> candidates;
  for (const int64_t elements_in_item : {2048, 256, 16384})
    candidates.push_back({.parameters = {{"lists_in_item", ceil_div(elements_in_item, length)}}});
  candidates.resize(std::min(count, candidates.size()));
  return candidates;
}

Kernel emit_sort(const Work& work, const Parameters& parameters) {
  const auto& sort = std::get<Sort>(work.primitive.kind);
  const int64_t lists_in_item = parameters.at("lists_in_item");
  Draft draft(work);
  Emitter emitter(draft);
  emitter.bind(kList, "list");
  emitter.bind(kCandidate, "a");
  emitter.bind(kRival, "b");
  emitter.open("INLINE bool NAME(precedes)(TENSOR_PARAMETERS, index_t list, index_t a, index_t b)");
  draft.source.line("return {};", emitter.value(draft.tensors.address(sort.precedes)));
  emitter.close();
  draft.define({{"LISTS", sort.lists},
                {"LENGTH", sort.length},
                {"KEEP", sort.keep},
                {"LISTS_IN_ITEM", lists_in_item}});
  return draft.finish({"kernels/sort/sort.cl"}, ceil_div(sort.lists, lists_in_item),
                      fmt::format("heap sort, {} lists in an item", lists_in_item));
}

}  // namespace

extern const Family sort_family = {"sort", takes_sort, sort_candidates, emit_sort};

}  // namespace ocellus::opencl
