#include "backends/opencl/warm_notes.h"

#include <utility>

#include "backends/opencl/driver/embedded.h"
#include "graph/model/definition.h"

namespace ocellus::opencl {
namespace {

/// A smaller cache keeps no plan.
constexpr std::int64_t kLeastCacheForNotes = 4096;

Hash hash_text(std::string_view text) { return hash_bytes(bytes_of(text)); }

bool has_note(const DiskCache& cache, Hash key) {
  return !cache.find(EntryKind::Note, key).empty();
}

}  // namespace

WarmNotes::WarmNotes(const Graph& graph, const SessionOptions& options) {
  HashBuilder hash;
  hash.add(hash_text(build_hash()), options.precision, options.schedule, options.instructions,
           options.chains, options.max_launch_ms > 0, hash_text(options.kernel_family));
  for_each_node(graph, [&](const Node& node) {
    hash.add(hash_text(node.op), node.inputs.size());
    if (const CustomOperator* custom = node.definition ? node.definition->custom.get() : nullptr)
      hash.add(hash_text(custom->kernel), hash_text(custom->helpers));
  });
  for (const Constant& constant : graph.constants) hash.add(constant.tensor.shape());
  for (const TensorInfo& output : graph.outputs) hash.add(hash_text(output.name));
  model_ = hash.finish();
}

Hash WarmNotes::key_on(const DeviceInfo& device) const {
  return HashBuilder()
      .add(model_, hash_text(device.name), hash_text(device.platform), hash_text(device.driver))
      .finish();
}

bool WarmNotes::has_any_model(const DiskCache& cache) {
  return has_note(cache, hash_text(build_hash()));
}

bool WarmNotes::has_model(const DiskCache& cache) const { return has_note(cache, model_); }

bool WarmNotes::has_model_on(const DiskCache& cache, const DeviceInfo& device) const {
  return has_note(cache, key_on(device));
}

void WarmNotes::write(DiskCache& cache, const DeviceInfo& device) {
  if (std::exchange(is_written_, true) || cache.limit_bytes() < kLeastCacheForNotes) return;
  std::vector<DiskCache::Entry> missing;
  for (const Hash key : {hash_text(build_hash()), model_, key_on(device)}) {
    if (!has_note(cache, key)) missing.push_back({EntryKind::Note, key, bytes_of("warm")});
  }
  if (!missing.empty()) cache.store(missing);
}

}  // namespace ocellus::opencl
