// The table by which one launch runs a chain of kernels: link/persistent_cpu.cl on a CPU, and
// link/work_queue.cl on a GPU. It is a list of steps, each for one kernel.
#pragma once

#include <cstdint>

namespace ocellus::opencl {

/// The words that a step starts with. Its tensors follow them, and then its run-time sizes.
enum StepWord : std::uint8_t {
  kStepLength,  ///< In words.
  kStepCase,    ///< Says which kernel it is.
  kStepGroups,
  kStepOrder,  ///< A StepOrder.
  kStepTensorCount,
  kStepTensors,
};

/// A tensor is given by the number of its buffer, its offset in units of kPoolAlignment, and how
/// many lines to fetch into the cache ahead of the step.
constexpr std::int64_t kTensorWords = 3;
constexpr std::int64_t kFetchedLineBytes = 128;

/// Bits that say how a step follows those before it.
enum StepOrder : std::uint8_t {
  kJoinsPrevious = 1,  ///< It needs nothing of the step before it.
  kAwaitsItself = 2,   ///< The kernel says where it must wait: see AWAIT_INPUTS.
};

/// Words from one counter to the next: a cache line.
constexpr std::int64_t kChainCounterWords = 32;
/// A GPU keeps the steps of one launch in local memory, in this many words.
constexpr std::int64_t kMostTicketWords = 2304;
/// In a GPU's counters, the time at which each step ended. It lies at this word, plus the step's
/// place in the table.
constexpr std::int64_t kFirstClockWord = 3 * kChainCounterWords;

}  // namespace ocellus::opencl
