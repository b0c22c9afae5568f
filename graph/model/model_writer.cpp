#include <xxhash.h>

#include "graph/model/model_file.h"
#include "graph/model/model_header.h"
#include "schemas/model_generated.h"

namespace ocellus {
namespace {

/// The zeros that bring `size` up to the weights' alignment.
Bytes padding_after(size_t size) {
  static constexpr std::array<std::byte, kWeightAlignment> kZeros{};
  return Bytes(kZeros).first(round_up(static_cast<int64_t>(size), kWeightAlignment) - size);
}

struct Writer {
  flatbuffers::FlatBufferBuilder builder;
  std::vector<Tensor> tensors;
  size_t weight_bytes = 0;

  template <class Items>
  auto write_each(const Items& items) {
    std::vector<decltype(write(*items.begin()))> offsets;
    offsets.reserve(items.size());
    for (const auto& item : items) offsets.push_back(write(item));
    return builder.CreateVector(offsets);
  }

  flatbuffers::Offset<flatbuffers::String> write(const std::string& text) {
    return builder.CreateSharedString(text);
  }

  flatbuffers::Offset<schema::Dimension> write(const Dimension& dimension) {
    return schema::CreateDimension(builder, dimension.size.value_or(-1), write(dimension.name));
  }

  flatbuffers::Offset<schema::TensorInfo> write(const TensorInfo& info) {
    const auto name = write(info.name);
    const auto shape = info.shape ? write_each(*info.shape) : 0;
    const auto scale = builder.CreateVector(info.scale);
    const auto zero_point = builder.CreateVector(info.zero_point);
    const auto mean = builder.CreateVector(info.mean);
    return schema::CreateTensorInfo(builder, name, static_cast<schema::DataType>(info.type), shape,
                                    scale, zero_point, mean, builder.CreateVector(info.std));
  }

  flatbuffers::Offset<schema::Tensor> write(const Tensor& tensor) {
    const size_t offset = weight_bytes;
    tensors.push_back(tensor);
    weight_bytes += tensor.bytes().size() + padding_after(tensor.bytes().size()).size();
    return schema::CreateTensor(builder, static_cast<schema::DataType>(tensor.type()),
                                builder.CreateVector(tensor.shape()), offset,
                                tensor.bytes().size());
  }

  flatbuffers::Offset<schema::Constant> write(const Constant& constant) {
    const auto name = write(constant.name);
    return schema::CreateConstant(builder, name, write(constant.tensor));
  }

  auto write_value(int64_t value) { return schema::CreateInteger(builder, value); }
  auto write_value(float value) { return schema::CreateReal(builder, value); }
  auto write_value(const std::string& value) { return schema::CreateText(builder, write(value)); }
  auto write_value(const std::vector<int64_t>& values) {
    return schema::CreateIntegers(builder, builder.CreateVector(values));
  }
  auto write_value(const std::vector<float>& values) {
    return schema::CreateReals(builder, builder.CreateVector(values));
  }
  auto write_value(const std::vector<std::string>& values) {
    return schema::CreateTexts(builder, write_each(values));
  }
  auto write_value(const Tensor& tensor) { return write(tensor); }
  auto write_value(const std::shared_ptr<const Graph>& graph) { return write(*graph); }

  template <class Stored>
  flatbuffers::Offset<schema::Attribute> write_attribute(const std::string& name,
                                                         flatbuffers::Offset<Stored> value) {
    return schema::CreateAttribute(builder, write(name), schema::ValueTraits<Stored>::enum_value,
                                   value.Union());
  }

  flatbuffers::Offset<schema::Attribute> write(
      const std::pair<const std::string, Attribute>& attribute) {
    return std::visit(
        [&](const auto& value) { return write_attribute(attribute.first, write_value(value)); },
        attribute.second);
  }

  flatbuffers::Offset<schema::Node> write(const Node& node) {
    const auto op = write(node.op);
    const auto name = write(node.name);
    const auto inputs = write_each(node.inputs);
    const auto outputs = write_each(node.outputs);
    return schema::CreateNode(builder, op, node.opset, name, inputs, outputs,
                              write_each(node.attributes));
  }

  flatbuffers::Offset<schema::Entry> write(const std::pair<const std::string, std::string>& entry) {
    const auto name = write(entry.first);
    return schema::CreateEntry(builder, name, write(entry.second));
  }

  flatbuffers::Offset<schema::Graph> write(const Graph& graph) {
    const auto inputs = write_each(graph.inputs);
    const auto outputs = write_each(graph.outputs);
    const auto constants = write_each(graph.constants);
    const auto nodes = write_each(graph.nodes);
    const auto labels = write_each(graph.labels);
    return schema::CreateGraph(builder, inputs, outputs, constants, nodes, labels,
                               write_each(graph.metadata));
  }

  /// Valid while this lives.
  Bytes finish(const Graph& graph) {
    builder.ForceDefaults(true);  // Or an attribute of -0.0 would come back as 0.0.
    schema::FinishGraphBuffer(builder, write(graph));
    return std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  }
};

std::uint64_t checksum(const std::vector<Bytes>& pieces) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  XXH3_64bits_reset(state.get());
  size_t skip = kChecksumStart;
  for (const Bytes piece : pieces) {
    XXH3_64bits_update(state.get(), piece.data() + skip, piece.size() - skip);
    skip = 0;
  }
  return XXH3_64bits_digest(state.get());
}

/// Gives `take` the file's contents, in pieces that last until it returns.
void serialise(const Graph& graph, const std::function<void(const std::vector<Bytes>&)>& take) {
  Writer writer;
  const Bytes stored = writer.finish(graph);
  ModelHeader header{.graph_bytes = stored.size(), .weight_bytes = writer.weight_bytes};
  std::vector<Bytes> pieces = {std::as_bytes(std::span(&header, 1)), stored,
                               padding_after(sizeof header + stored.size())};
  for (const Tensor& tensor : writer.tensors)
    pieces.insert(pieces.end(), {tensor.bytes(), padding_after(tensor.bytes().size())});
  header.checksum = checksum(pieces);
  take(pieces);
}

}  // namespace

GraphOutline outline_of(const Graph& graph) {
  Writer writer;
  const Bytes structure = writer.finish(graph);
  return {{structure.begin(), structure.end()}, std::move(writer.tensors)};
}

void write_model_file(const Graph& graph, const std::filesystem::path& path) {
  serialise(graph, [&](const std::vector<Bytes>& pieces) {
    write_atomically(path, pieces, Survives::PowerCut);
  });
}

std::vector<std::byte> model_file_bytes(const Graph& graph) {
  std::vector<std::byte> all;
  serialise(graph, [&](const std::vector<Bytes>& pieces) {
    for (const Bytes piece : pieces) all.insert(all.end(), piece.begin(), piece.end());
  });
  return all;
}

}  // namespace ocellus
