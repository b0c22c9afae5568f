#include "backends/opencl/kernels/pipelined/warpgroups.h"

#include "graph/base/text.h"

namespace ocellus::opencl {

void need_warpgroups(Needs& needs, int64_t warps, int64_t resident) {
  needs.patches_ptx = true;
  needs.most_registers = std::min<int64_t>(kUnitWarpRegisters / (warps * resident) / 8 * 8, 255);
  needs.add_helper("helpers/patched_ptx.cl");
  needs.add_helper("kernels/pipelined/warpgroups.cl");
}

// The instruction names each of its sums, so it is written for the count of blocks.
void write_warpgroup_product(Source& source, const Contraction& contraction, int64_t blocks) {
  std::vector<std::string> places;
  std::vector<std::string> sums;
  for (int64_t i = 0; i < 16 * blocks; ++i) {
    places.push_back(fmt::format("%{}", i));
    sums.push_back(fmt::format("SUM_REGISTER(sums[{}][{}][{}])", i / 16, i / 4 % 4, i % 4));
  }
  const bool in_bytes = multiplies_bytes(contraction);
  source.define("SUM_REGISTER", in_bytes ? "\"+r\"" : "\"+f\"");
  source.open("INLINE void NAME(multiply_rows)(SUM (*sums)[4][4], ulong inputs, ulong weights)");
  source.line(
      "__asm__ volatile(LATER \"wgmma.mma_async.sync.aligned.m64n{}{} {{{}}}, %{}, %{}, {};\\n\"",
      32 * blocks,
      in_bytes ? fmt::format("k32.s32.{}.s8", byte_type_of(contraction)) : "k16.f32.f16.f16",
      join(places), 16 * blocks, 16 * blocks + 1, in_bytes ? "1" : "1, 1, 1, 0, 0");
  source.line("    : {} : \"l\"(inputs), \"l\"(weights));", join(sums));
  source.close();
}

}  // namespace ocellus::opencl
