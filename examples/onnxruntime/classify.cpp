// classify model.onnx libocellus_onnxruntime.so: a program for ONNX Runtime, which gives a
// classifier an input of ones.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  Ort::Env env;
  Ort::SessionOptions options;

  // From here it differs from a program for the CPU.
  env.RegisterExecutionProviderLibrary("ocellus", std::filesystem::path(argv[2]));
  const std::unordered_map<std::string, std::string> settings = {{"report", argv[1]}};
  for (const Ort::ConstEpDevice& device : env.GetEpDevices()) {
    if (device.EpName() == std::string("OcellusExecutionProvider"))
      options.AppendExecutionProvider_V2(env, {device}, settings);
  }
  // To here.

  Ort::Session session(env, std::filesystem::path(argv[1]).c_str(), options);
  const std::vector<int64_t> shape =
      session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
  Ort::Value input = Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(),
                                                     shape.data(), shape.size());
  std::fill_n(input.GetTensorMutableData<float>(),
              input.GetTensorTypeAndShapeInfo().GetElementCount(), 1.0F);
  const std::string from = session.GetInputNames()[0], to = session.GetOutputNames()[0];
  const char* names[] = {from.c_str(), to.c_str()};
  const auto outputs = session.Run(Ort::RunOptions(), &names[0], &input, 1, &names[1], 1);
  const float* scores = outputs[0].GetTensorData<float>();
  const size_t classes = outputs[0].GetTensorTypeAndShapeInfo().GetElementCount();
  std::printf("class %td\n", std::max_element(scores, scores + classes) - scores);
} catch (const Ort::Exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
