// pipeline 640x480 1920x1080 < frames.nv12 > features.f32
//
// Reads an NV12 frame of each size, and writes a row of floats for each of two regions of it.
#include <ocellus/graph_builder.h>
#include <ocellus/ocellus.h>

#include <cstdio>

namespace {

/// A region's colours at 64x64, and beside them its blurred brightness.
ocellus::Model make_pipeline() {
  using ocellus::DataType;
  ocellus::GraphBuilder g;
  const auto y = g.input("y", DataType::U8, {1, "height", "width", 1});
  const auto uv = g.input("uv", DataType::U8, {1, "half_height", "half_width", 2});
  const auto boxes = g.input("boxes", DataType::F32, {"count", 4});

  const auto rgb = g.op("YuvToRgb", {y, uv}, {{"format", "nv12"}});
  const auto levels = g.op_many(3, "GaussianPyramid", {y}, {{"convention", "opencv"}});
  const ocellus::NodeAttributes crop = {{"size", {64, 64}}, {"sampling", "half_pixel"}};
  const auto colours = g.op("CropResize", {rgb, boxes}, crop);
  const auto blurred = g.op("CropResize", {levels[2], boxes}, crop);
  const auto both = g.op("Concat", {colours, blurred}, {{"axis", 3}});
  const auto mean = g.constant({123.7, 116.3, 103.5, 128});
  const auto deviation = g.constant({58.4, 57.1, 57.4, 64});
  const auto normal = g.op("NormalizePlanarYUV", {both, mean, deviation}, {{"layout", "nhwc"}});
  return g.build({{"features", g.op("Reshape", {normal, {-1, 64 * 64 * 4}})}});
}

/// Stands in for a camera, whose rows start `pitch` bytes apart.
bool read_rows(std::uint8_t* plane, long rows, long bytes, long pitch) {
  for (long row = 0; row < rows; ++row) {
    if (std::fread(plane + row * pitch, bytes, 1, stdin) != 1) return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) try {
  ocellus::Session session(make_pipeline(), {.wait_for_device = true});
  const float boxes[] = {0, 0, 1, 1, 0.25, 0.5, 0.75, 1};  // y0, x0, y1, x1 of each

  for (int i = 1; i < argc; ++i) {
    long width = 0, height = 0;
    if (std::sscanf(argv[i], "%5ldx%5ld", &width, &height) != 2 || width < 1 || height < 1)
      throw std::runtime_error("give each size as WIDTHxHEIGHT");
    const long half_width = (width + 1) / 2, half_height = (height + 1) / 2;
    const long pitch = (width / 256 + 1) * 256;
    std::vector<std::uint8_t> frame((height + half_height) * pitch);
    std::uint8_t* const chroma = &frame[height * pitch];
    if (!read_rows(frame.data(), height, width, pitch) ||
        !read_rows(chroma, half_height, 2 * half_width, pitch))
      throw std::runtime_error("the input ends within a frame");

    const ocellus::Outputs outputs = session.run({
        {"y", ocellus::TensorView(frame.data(), {1, height, width, 1}, {0, pitch, 1, 1})},
        {"uv", ocellus::TensorView(chroma, {1, half_height, half_width, 2}, {0, pitch, 2, 1})},
        {"boxes", ocellus::TensorView(boxes, {2, 4})},
    });
    const ocellus::Tensor& features = outputs["features"];
    std::fwrite(features.data(), sizeof(float), features.size(), stdout);
    std::fprintf(stderr, "%s gives %s; programs compiled so far: %ld\n", argv[i],
                 ocellus::to_string(features.shape()).c_str(),
                 session.counters().programs_compiled);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
