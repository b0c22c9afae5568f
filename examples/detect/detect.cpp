// detect faces.ocel WIDTH HEIGHT < video.nv12
#include <ocellus/ocellus.h>

#include <cstdio>

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  const long width = std::stol(argv[2]), height = std::stol(argv[3]);
  ocellus::Session session(ocellus::Model::load(argv[1]));

  std::vector<std::uint8_t> frame(width * height * 3 / 2);
  const ocellus::TensorView y(frame.data(), {1, height, width, 1});
  const ocellus::TensorView uv(&frame[width * height], {1, height / 2, width / 2, 2});
  while (std::fread(frame.data(), frame.size(), 1, stdin) == 1) {
    const ocellus::Outputs outputs = session.run({{"frame_y", y}, {"frame_uv", uv}});
    for (auto box = outputs["boxes"].values<float>(); !box.empty(); box = box.subspan(4))
      std::printf("face from %.0f, %.0f to %.0f, %.0f\n", box[0], box[1], box[2], box[3]);
  }
} catch (const ocellus::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
