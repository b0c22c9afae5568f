#include "backends/opencl/execute/constants.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "graph/interpreter/evaluate.h"
#include "graph/interpreter/pack.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {
namespace {

/// A GPU reads memory in lines of this size.
constexpr int64_t kAlignment = 256;
/// Bounds the host's copy of a buffer while it is filled.
constexpr int64_t kLargestBuffer = 256 << 20;
constexpr int64_t kBytesForThread = 4 << 20;

int64_t packed_bytes(const PackedConstant& constant) {
  return element_count(constant.shape) * static_cast<int64_t>(size_of(constant.type));
}

/// Calls `action` for 0 up to `count`, on as many threads as `bytes` of work are worth.
void in_parallel(size_t count, int64_t bytes, const std::function<void(size_t)>& action) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) action(i);
  };
  std::vector<std::future<void>> helpers;
  const int64_t threads =
      std::min<int64_t>({std::thread::hardware_concurrency(), bytes / kBytesForThread, 8});
  while (std::ssize(helpers) + 1 < threads)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  work();
  for (auto& helper : helpers) helper.get();
}

/// The model file's copy of the weights is not needed again until another plan is made.
void release_sources(const Program& program, const PackedConstant& constant) {
  for (const Expr& node : find_all(constant.value, Op::Load)) {
    const Tensor& source = constants_of(program)(node->id);
    release_pages(TensorAccess::owner(source), source.bytes());
  }
}

/// Equal for equal contents and packing, whatever numbers the program gives its tensors.
Hash key_of(const Program& program, const PackedConstant& constant) {
  Shape words = constant.shape;
  words.push_back(static_cast<int64_t>(constant.type));
  const auto add = [&](Hash hash) {
    words.insert(words.end(), {static_cast<int64_t>(hash.low), static_cast<int64_t>(hash.high)});
  };
  std::map<TensorId, TensorId> numbers;
  add(rewrite(constant.value, [&](const Expr& node) {
        if (node->op != Op::Load) return node;
        const Tensor& source = constants_of(program)(node->id);
        const auto [entry, is_new] = numbers.try_emplace(node->id, numbers.size());
        if (is_new) {
          words.push_back(static_cast<int64_t>(source.type()));
          add(hash_bytes(source.bytes()));
        }
        return load(entry->second, node->type, {flatten(node->operands, source.shape())});
      })->hash);
  return hash_bytes(std::as_bytes(std::span(words)));
}

void fill(const Program& program, const PackedConstant& constant, std::byte* destination) {
  const Expr& value = constant.value;
  const TensorLookup lookup = constants_of(program);
  if (value->op == Op::Load && lookup(value->id).type() == constant.type &&
      lookup(value->id).shape() == constant.shape &&
      value->operands == variables_for(constant.shape)) {
    copy_densely(lookup(value->id), destination);
  } else {
    pack(value, lookup, {borrow({constant.type, destination, constant.shape}), destination});
  }
  release_sources(program, constant);
}

}  // namespace

PackedConstant unpacked(const Program& program, TensorId tensor) {
  const TensorSlot& slot = program.tensors[tensor];
  return {slot.type, slot.shape, load(tensor, slot.type, variables_for(slot.shape))};
}

std::vector<ResidentConstant> Constants::upload(const Program& program,
                                                const std::vector<PackedConstant>& constants) {
  std::erase_if(resident_, [](const auto& entry) { return entry.second.buffer.expired(); });
  int64_t total = 0;
  for (const PackedConstant& constant : constants) total += packed_bytes(constant);
  std::vector<Hash> keys(constants.size());
  in_parallel(keys.size(), total, [&](size_t i) { keys[i] = key_of(program, constants[i]); });

  const auto limit = std::min<int64_t>(
      kLargestBuffer,
      static_cast<int64_t>(context_.device().handle.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()));
  std::vector<ResidentConstant> places(constants.size());
  for (size_t next = 0; next < constants.size();) {
    // It is allocated once its size is known. If that fails, its entries expire with it.
    const auto buffer = std::make_shared<cl::Buffer>();
    std::vector<size_t> fresh;
    int64_t size = 0;
    for (; next < constants.size(); ++next) {
      Entry& entry = resident_[keys[next]];
      if (entry.buffer.expired()) {
        if (size > 0 && size + packed_bytes(constants[next]) > limit) break;
        entry = {buffer, size};
        size += round_up(packed_bytes(constants[next]), kAlignment);
        fresh.push_back(next);
      }
      places[next] = {entry.buffer.lock(), entry.offset};
    }
    if (fresh.empty()) continue;
    const bool maps = context_.shares_memory();
    *buffer = context_.allocate(size, maps ? CL_MEM_ALLOC_HOST_PTR : 0);
    std::vector<std::byte> staging(maps ? 0 : size);
    std::byte* memory =
        maps ? context_.map(*buffer, size, CL_MAP_WRITE_INVALIDATE_REGION) : staging.data();
    prefer_large_pages(memory, size);
    in_parallel(fresh.size(), size, [&](size_t i) {
      fill(program, constants[fresh[i]], memory + places[fresh[i]].offset);
    });
    const cl::CommandQueue& queue = context_.queue();
    check(maps ? queue.enqueueUnmapMemObject(*buffer, memory)
               : queue.enqueueWriteBuffer(*buffer, CL_TRUE, 0, size, memory),
          "upload weights");
  }
  return places;
}

}  // namespace ocellus::opencl
