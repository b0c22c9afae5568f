#include "runtime/import/frames.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/model/graph_editor.h"
#include "runtime/model_access.h"

namespace ocellus {
namespace {

constexpr std::string_view kPixelsToRgb = "ocellus.PixelsToRgb";

std::vector<std::string> plane_suffixes(PixelFormat format) {
  if (format == PixelFormat::Nv12) return {"_y", "_uv"};
  if (format == PixelFormat::Nv21) return {"_y", "_vu"};
  if (format == PixelFormat::I420) return {"_y", "_u", "_v"};
  return {""};
}

bool takes_rgb_pictures(const TensorInfo& input) {
  return input.type == DataType::U8 && input.shape && input.shape->size() == 4 &&
         (*input.shape)[0].size.value_or(1) == 1 && (*input.shape)[3].size == 3;
}

FrameInput describe_converter(const Graph& graph, size_t position) {
  const Node& node = graph.nodes[position];
  std::string name = node.inputs[0];
  if (node.inputs.size() > 1 && name.ends_with("_y")) name.resize(name.size() - 2);
  return {
      name,
      node.inputs,
      {enum_named<PixelFormat>(kPixelFormatNames, node.text("format", "nv12"))
           .value_or(PixelFormat::Nv12),
       enum_named<YuvMatrix>(kMatrixNames, node.text("matrix", "bt601")).value_or(YuvMatrix::Bt601),
       enum_named<YuvRange>(kRangeNames, node.text("range", "limited")).value_or(YuvRange::Limited),
       node.op == kPixelsToRgb && node.text("range", "full") == "limited"},
      position};
}

}  // namespace

std::vector<Shape> plane_shapes(PixelFormat format, FrameSize size) {
  const auto full = [&](int64_t channels) { return Shape{1, size.height, size.width, channels}; };
  const auto half = [&](int64_t channels) {
    return Shape{1, ceil_div(size.height, 2), ceil_div(size.width, 2), channels};
  };
  switch (format) {
    case PixelFormat::Rgb:
    case PixelFormat::Bgr: return {full(3)};
    case PixelFormat::Grey: return {full(1)};
    case PixelFormat::Nv12:
    case PixelFormat::Nv21: return {full(1), half(2)};
    case PixelFormat::I420: return {full(1), half(1), half(1)};
    case PixelFormat::Yuyv:
    case PixelFormat::Uyvy: break;
  }
  return {full(2)};
}

std::vector<FrameInput> find_frame_inputs(const Graph& graph) {
  const auto is_input = [&](const std::string& name) {
    return std::ranges::count(graph.inputs, name, &TensorInfo::name) > 0;
  };
  std::vector<FrameInput> frames;
  for (const TensorInfo& input : graph.inputs) {
    const auto converter = std::ranges::find_if(graph.nodes, [&](const Node& node) {
      return (node.op == "YuvToRgb" || node.op == kPixelsToRgb) && node.inputs[0] == input.name &&
             std::ranges::all_of(node.inputs, is_input);
    });
    if (converter == graph.nodes.end()) continue;
    frames.push_back(describe_converter(graph, converter - graph.nodes.begin()));
    frames.back().is_batch = input.shape && !input.shape->empty() && !input.shape->front().size;
  }
  if (!frames.empty()) return frames;
  for (const TensorInfo& input : graph.inputs) {
    if (takes_rgb_pictures(input)) frames.push_back({input.name, {input.name}});
  }
  return frames;
}

const std::string& picture_of(const Graph& graph, const FrameInput& frame) {
  return frame.converter ? graph.nodes[*frame.converter].outputs[0] : frame.planes[0];
}

const Node* find_fitting(const Graph& graph, const FrameInput& frame) {
  const Producers producers = producers_in(graph);
  const auto found = std::ranges::find_if(graph.nodes, [&](const Node& node) {
    if (node.op != "CropResize" || node.inputs[0] != picture_of(graph, frame)) return false;
    const auto view = producers.find(node.inputs[1]);
    return view != producers.end() && view->second->op == "FitBox";
  });
  return found == graph.nodes.end() ? nullptr : &*found;
}

Node take_frames(Graph& graph, const std::vector<std::string>& old_inputs, const std::string& name,
                 const FrameSource& source, const std::string& rgb, bool is_batch) {
  Node node{.op = std::string(kPixelsToRgb),
            .outputs = {rgb},
            .attributes = {{"format", name_in(kPixelFormatNames, source.format)}}};
  if (source.format == PixelFormat::Grey && source.is_limited_grey)
    node.attributes["range"] = "limited";
  if (source.format >= PixelFormat::Nv12) {
    node.op = "YuvToRgb";
    node.attributes["matrix"] = name_in(kMatrixNames, source.matrix);
    node.attributes["range"] = name_in(kRangeNames, source.range);
  }
  std::vector<TensorInfo> planes;
  for (const Shape& shape : plane_shapes(source.format, {})) {
    const std::string part = planes.empty() ? "" : "half_";
    node.inputs.push_back(name + plane_suffixes(source.format)[planes.size()]);
    planes.push_back({node.inputs.back(), DataType::U8,
                      std::vector<Dimension>{is_batch ? Dimension{{}, "batch"} : Dimension{1},
                                             {{}, part + "height"},
                                             {{}, part + "width"},
                                             {shape[3]}}});
  }
  std::vector<TensorInfo> inputs;
  for (const TensorInfo& input : graph.inputs) {
    if (input.name == old_inputs[0]) inputs.insert(inputs.end(), planes.begin(), planes.end());
    if (std::ranges::count(old_inputs, input.name) == 0) inputs.push_back(input);
  }
  graph.inputs = std::move(inputs);
  return node;
}

void redirect_input(Graph& graph, const std::string& from, const std::string& to) {
  for (Node& node : graph.nodes)
    node.rename([&](const std::string& name) { return name == from ? to : name; });
  for (TensorInfo& output : graph.outputs) {
    if (output.name == from) output.name = to;
  }
}

void rename_tensor(Graph& graph, const std::string& from, const std::string& to) {
  redirect_input(graph, from, to);
  for (Constant& constant : graph.constants) {
    if (constant.name == from) constant.name = to;
  }
}

Model with_source(const Model& model, const FrameInput& frame, const FrameSource& source) {
  if (frame.source == source) return model;
  GraphEditor builder(ModelAccess::graph(model), frame.name + "/source/");
  Graph& graph = builder.graph;
  if (frame.converter) {
    const std::string rgb = graph.nodes[*frame.converter].outputs[0];
    // What an inlined file declares of the old planes does not hold for the new ones.
    std::erase_if(graph.nodes, [&](const Node& node) {
      return node.op == "ocellus.Port" && std::ranges::count(frame.planes, node.inputs[0]) > 0;
    });
    Node& old = *std::ranges::find(graph.nodes, std::vector{rgb}, &Node::outputs);
    for (const Node& node : graph.nodes) {
      for (const std::string& name : node.needed_names()) {
        require(&node == &old || std::ranges::count(frame.planes, name) == 0,
                "{} reads plane '{}' itself, so the frames must be {}", node.describe(), name,
                name_in(kPixelFormatNames, frame.source.format));
      }
    }
    // The new input takes the frame's name, which a description may have given to a tensor.
    if (frame.planes[0] != frame.name) redirect_input(graph, frame.name, frame.name + "/converted");
    Node converter =
        take_frames(graph, frame.planes, frame.name, source, old.outputs[0], frame.is_batch);
    converter.attributes["order"] = old.text("order", "rgb");
    old = converter;
  } else {
    const std::string rgb = builder.prefix + "rgb";
    const std::string picture = builder.prefix + "picture";
    redirect_input(graph, frame.name, picture);
    builder.add_node(take_frames(graph, frame.planes, frame.name, source, rgb));
    builder.add_node({"QuantizeLinear", {rgb, builder.scalar(1)}, {picture}});
  }
  return ModelAccess::make(std::move(graph));
}

Model with_source(const Model& model, const FrameSource& source) {
  const std::vector<FrameInput> frames = find_frame_inputs(ModelAccess::graph(model));
  if (frames.size() != 1) {
    fail(ErrorCode::InvalidInput,
         "to change its source a model must take one frame, but this takes {}; a network first "
         "needs preprocessing",
         frames.size());
  }
  return with_source(model, frames[0], source);
}

}  // namespace ocellus
