// The table that a persistent kernel works through: link/persistent_cpu.cl on a CPU, and
// link/work_queue.cl on a GPU. It is a list of stages, each for one kernel.
#pragma once

#include <cstdint>

namespace ocellus::opencl {

/// The words that a stage starts with. Its tensors follow them, and then its run-time sizes.
enum StageWord : std::uint8_t {
  kStageLength,  ///< In words.
  kStageCase,    ///< Says which kernel it is.
  kStageGroups,
  kStageOrder,  ///< A StageOrder.
  kStageTensorCount,
  kStageTensors,
};

/// A tensor is given by the number of its buffer, its offset in units of kPoolAlignment, and how
/// many lines to fetch into the cache ahead of the stage.
constexpr std::int64_t kTensorWords = 3;
constexpr std::int64_t kFetchedLineBytes = 128;

/// Bits that say how a stage follows those before it.
enum StageOrder : std::uint8_t {
  kJoinsPrevious = 1,   ///< It needs nothing of the stage before it.
  kAwaitsItself = 2,    ///< The kernel says where it must wait: see AWAIT_INPUTS.
  kFetchesWeights = 4,  ///< While it waits.
};

/// Words from one counter to the next: a cache line.
constexpr std::int64_t kCounterWords = 32;
/// A GPU keeps the stages of one launch in local memory, in this many words.
constexpr std::int64_t kMostQueuedWords = 2304;
/// In a GPU's counters, the time at which each stage ended. It lies at this word, plus the stage's
/// place in the table.
constexpr std::int64_t kFirstClockWord = 3 * kCounterWords;

}  // namespace ocellus::opencl
