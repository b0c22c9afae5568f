// A device as plain data: all that planning, scheduling and emitting know of it.
#pragma once

#include <set>

#include "backends/opencl/driver/quirks.h"
#include "graph/planner/device_traits.h"

namespace ocellus::opencl {

/// How an item multiplies four bytes by four: kernels/contraction/byte_dots.cl. Neon is an Arm
/// CPU's, in host_dots.cl.
enum class ByteDots : std::uint8_t { None, Portable, Ptx, Khronos, Accumulating, Separate, Neon };

// The generations of PTX, as 10 * major + minor, that brought what the kernels use.
constexpr std::int64_t kPtxWithByteDots = 61;  ///< dp4a.
constexpr std::int64_t kPtxWithAcquire = 70;   ///< ld.acquire, for a work queue.
constexpr std::int64_t kPtxWithMatrices = 75;  ///< mma.sync, of halves and of bytes.
constexpr std::int64_t kPtxWithCopies = 80;    ///< cp.async, and mma.sync of larger matrices.

struct MemoryCapabilities {
  std::int64_t address_bits = 32;
  std::int64_t max_buffer_bytes = INT64_MAX;
  bool has_local = true;  ///< Of its own, and faster than global memory.
  std::int64_t local_bytes = 32 << 10;
  std::int64_t image_texels = 0;  ///< The most in an image over a buffer; 0 without images.
};

struct GroupCapabilities {
  std::int64_t max_size = 64;   ///< A power of two.
  std::int64_t wave_size = 32;  ///< The items that run as one.
  bool has_sub_groups = false;  ///< Of a size that a kernel can choose.
  bool can_wait = false;        ///< For other work-groups of their launch.
};

struct FloatCapabilities {
  std::int64_t vector_width = 8;  ///< Floats in a register: 4, 8 or 16.
  bool has_f64 = false;
  bool has_halves = false;      ///< It computes with them.
  bool divides_exactly = true;  ///< Its quotients of f32 are correctly rounded.
};

/// Dot products of narrow integers.
struct DotCapabilities {
  std::int64_t terms = 1;          ///< As DeviceTraits::dot_terms.
  ByteDots form = ByteDots::None;  ///< None on x86, which multiplies shorts too.
  bool is_signed = false;          ///< As DeviceTraits::has_signed_dots.
};

/// What a kernel can do through inline PTX.
struct PtxCapabilities {
  bool is_available = false;
  std::int64_t generation = kPtxWithCopies;  ///< The latest that kernels may use.
  bool has_tensor_cores = false;  ///< For halves. Bytes take them wherever it `has_mma()`.
  /// If not 0, four warps can multiply matrices that lie in local memory, and a work-group that
  /// does so can have this much of it.
  std::int64_t warpgroup_local_bytes = 0;

  bool has_mma() const { return is_available && generation >= kPtxWithMatrices; }
};

/// What a device answers to queries and probes.
struct Capabilities {
  DeviceKind kind = DeviceKind::Cpu;
  std::int64_t compute_units = 1;
  MemoryCapabilities memory;
  GroupCapabilities groups;
  FloatCapabilities floats;
  DotCapabilities dots;
  PtxCapabilities ptx;
};

/// A device, and how a session uses it.
struct Target {
  /// Less what the style does without.
  Capabilities device;
  Quirks quirks;
  /// Cpu: work-groups of one item with wide register tiles. Else many small items. Never Automatic.
  Schedule style = Schedule::Cpu;
  Precision precision = Precision::Fp32;
  std::string forced_family;  ///< If not empty, it ranks ahead of all others.
  /// If not empty, the family for Contractions that are large enough to fill the device with it.
  std::string favourite_family;
  std::set<std::string, std::less<>> refused_families;  ///< They have failed the self-check.
  /// Whether the self-check has met an error that may pass. What is compiled then is not cached.
  bool is_provisional = false;
  bool checks_itself = false;
  /// Whether a kernel's work-groups may be spread over several launches.
  bool splits_launches = false;

  bool has_cpu_style() const { return style == Schedule::Cpu; }
  bool multiplies_halves() const {
    return precision == Precision::Fp16Fast && device.floats.has_halves;
  }
  bool has_persistent_kernels() const { return device.groups.can_wait; }
  /// Whether kernels with equal text are compiled once, as functions that one entry point calls.
  bool shares_functions() const { return has_cpu_style() && has_persistent_kernels(); }
  /// Whether kernels take a tensor that is aligned only for its elements, as the caller's is.
  bool takes_loose_tensors() const { return has_cpu_style() && quirks.launches.uses_host_memory; }
  /// What one item may keep on its stack.
  std::int64_t private_bytes() const;
  /// Of a CPU's core.
  std::int64_t vector_registers() const;
  /// Enough items to hide a GPU's memory latency.
  std::int64_t items_to_fill() const { return 512 * device.compute_units; }
};

Target make_target(Capabilities device, const Quirks& quirks, Schedule style, Precision precision);

/// The macros that tell the .cl files of the device.
std::string macros_of(const Target& target);

/// What the planner is told.
DeviceTraits traits_of(const Target& target);

}  // namespace ocellus::opencl
