#include "tests/fuzz/targets.h"

#include <xxhash.h>

#include <cstring>

#include "backends/opencl/link/link.h"
#include "backends/opencl/schedule/choose.h"
#include "graph/base/fail.h"
#include "graph/import/importers.h"
#include "graph/lower/lower.h"
#include "graph/model/model_file.h"
#include "graph/model/model_header.h"
#include "runtime/media/sources/raw_frames.h"
#include "runtime/model_access.h"
#include "tools/common/files/tensor_files.h"

namespace ocellus::testing {
namespace {

/// The size of the contents picks the kind of device, so that mutation reaches each.
void plan(Graph imported, Bytes contents) {
  const Model model = ModelAccess::make(std::move(imported));
  std::vector<Shape> shapes;
  for (const TensorInfo& input : model.inputs()) {
    Shape& shape = shapes.emplace_back();
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>()))
      shape.push_back(dimension.size.value_or(shape.empty() ? 1 : 32));
  }
  const bool on_gpu = contents.size() % 3 > 0;
  const bool in_halves = contents.size() % 3 == 2;
  const opencl::Target target =
      opencl::make_target({.kind = on_gpu ? DeviceKind::Gpu : DeviceKind::Cpu,
                           .compute_units = 4,
                           .memory = {.max_buffer_bytes = int64_t{1} << 32},
                           .groups = {.can_wait = contents.size() % 5 < 3},
                           .floats = {.has_f64 = true},
                           .ptx = {.is_available = in_halves,
                                   .has_tensor_cores = in_halves,
                                   .warpgroup_local_bytes = in_halves ? 227 << 10 : 0}},
                          {}, Schedule::Automatic, in_halves ? Precision::Fp16 : Precision::Fp32);
  const Graph& graph = ModelAccess::graph(model);
  const bool is_open = contents.size() % 2 == 0;
  const Plan planned =
      make_plan((is_open ? lower_for_any_size(graph, shapes) : lower(graph, shapes)).program,
                opencl::traits_of(target));
  const auto schedules = opencl::choose_schedules(planned.program, target);
  opencl::link(planned, opencl::emit_kernels(planned.program, target, schedules), target,
               GraphDigest(graph));
}

/// With its checksum mended, or no change would get past that.
void read_ocel(Bytes contents) {
  std::vector<std::byte> mended(contents.begin(), contents.end());
  if (mended.size() >= sizeof(ModelHeader)) {
    const std::uint64_t checksum =
        XXH3_64bits(&mended[kChecksumStart], mended.size() - kChecksumStart);
    std::memcpy(&mended[offsetof(ModelHeader, checksum)], &checksum, sizeof checksum);
  }
  plan(read_model_file(copy_to_memory(mended)), contents);
}

void read_onnx(Bytes contents) {
  plan(import_onnx(contents, "/no such folder/model.onnx"), contents);
}
void read_tflite(Bytes contents) { plan(import_tflite(copy_to_memory(contents)), contents); }
void read_json(Bytes contents) {
  plan(import_description(copy_to_memory(contents).text(), {{"no such folder/graph.json"}}),
       contents);
}
void read_npy(Bytes contents) { decode_npy(copy_to_memory(contents)); }

void read_y4m(Bytes contents) {
  const auto stream = std::make_shared<media::ByteStream>(contents);
  std::optional format = media::RawFormat{PixelFormat::Nv12, {6, 4}};
  if (media::starts_as_y4m(*stream)) format = media::take_y4m_header(*stream);
  require(format && !contents.empty(), "the stream has no plain frames");
  media::Reading reading;
  // Nobody takes the frames.
  reading.feed.set_delivery(media::Delivery::Newest);
  media::open_raw_frames(reading, stream, *format)();
}

template <void (*read)(Bytes)>
bool is_accepted_by(Bytes contents) {
  try {
    read(contents);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

const std::map<std::string, FuzzTarget>& fuzz_targets() {
  static const std::map<std::string, FuzzTarget> targets = {
      {"ocel", is_accepted_by<read_ocel>},     {"onnx", is_accepted_by<read_onnx>},
      {"tflite", is_accepted_by<read_tflite>}, {"json", is_accepted_by<read_json>},
      {"npy", is_accepted_by<read_npy>},       {"y4m", is_accepted_by<read_y4m>}};
  return targets;
}

}  // namespace ocellus::testing
