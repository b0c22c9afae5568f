#include <xxhash.h>

#include <cstring>

#include "graph/base/fail.h"
#include "graph/base/utf8.h"
#include "graph/model/model_file.h"
#include "graph/model/model_header.h"
#include "schemas/model_generated.h"

namespace ocellus {
namespace {

std::string read_text(const flatbuffers::String* text) {
  return text != nullptr ? text->str() : "";
}

/// A name that is not UTF-8 is refused in other formats, but a stored model must open.
std::string read_name(const flatbuffers::String* name) { return with_escapes(read_text(name)); }

template <class T>
std::vector<T> read_numbers(const flatbuffers::Vector<T>* stored) {
  if (stored == nullptr || stored->size() == 0) return {};
  // The verifier does not check the alignment of 8-byte elements.
  std::vector<T> values(stored->size());
  std::memcpy(values.data(), stored->Data(), values.size() * sizeof(T));
  return values;
}

template <class Stored, class Read>
auto read_each(const Stored* stored, const Read& read) {
  std::vector<decltype(read(stored->Get(0)))> values;
  if (stored != nullptr) {
    for (const auto* item : *stored) values.push_back(read(item));
  }
  return values;
}

DataType read_type(schema::DataType type) {
  require(static_cast<int>(type) < kDataTypeCount, "unknown element type {}",
          static_cast<int>(type));
  return static_cast<DataType>(type);
}

Dimension read_dimension(const schema::Dimension* stored) {
  if (stored->size() >= 0) return {stored->size(), {}};
  return {std::nullopt, read_text(stored->name())};
}

TensorInfo read_info(const schema::TensorInfo* stored) {
  TensorInfo info{read_name(stored->name()),
                  read_type(stored->type()),
                  std::nullopt,
                  read_numbers(stored->scale()),
                  read_numbers(stored->zero_point()),
                  read_numbers(stored->mean()),
                  read_numbers(stored->std())};
  if (stored->shape() != nullptr) info.shape = read_each(stored->shape(), read_dimension);
  return info;
}

Graph read_graph(const schema::Graph& stored, const MappedFile& weights);

Tensor read_tensor(const schema::Tensor& stored, const MappedFile& weights) {
  const DataType type = read_type(stored.type());
  const Shape shape = read_numbers(stored.shape());
  const size_t bytes = element_count(shape) * size_of(type);
  require(stored.bytes() == bytes, "{} {} needs {} bytes, but has {}", name_of(type),
          to_string(shape), bytes, stored.bytes());
  const size_t available = weights.bytes.size();
  require(stored.offset() <= available && bytes <= available - stored.offset() &&
              stored.offset() % kWeightAlignment == 0,
          "its data lies outside the file's weights, or is not aligned");
  return {type, {weights.owner, weights.bytes.data() + stored.offset()}, shape};
}

Attribute read_attribute(const schema::Attribute& stored, const MappedFile& weights) {
  if (const auto* value = stored.value_as_Integer()) return value->value();
  if (const auto* value = stored.value_as_Real()) return value->value();
  if (const auto* value = stored.value_as_Text()) return read_text(value->value());
  if (const auto* value = stored.value_as_Integers()) return read_numbers(value->values());
  if (const auto* value = stored.value_as_Reals()) return read_numbers(value->values());
  if (const auto* value = stored.value_as_Texts()) return read_each(value->values(), read_text);
  if (const auto* value = stored.value_as_Tensor()) return read_tensor(*value, weights);
  if (const auto* value = stored.value_as_Graph()) {
    return std::make_shared<const Graph>(read_graph(*value, weights));
  }
  fail(ErrorCode::InvalidModel, "attribute '{}' has an unknown type", read_text(stored.name()));
}

Graph read_graph(const schema::Graph& stored, const MappedFile& weights) {
  const auto read_constant = [&](const schema::Constant* constant) {
    const std::string name = read_name(constant->name());
    return in_context("constant '" + name + "'",
                      [&] { return Constant{name, read_tensor(*constant->tensor(), weights)}; });
  };
  const auto read_node = [&](const schema::Node* source) {
    Node node{.op = read_text(source->op()),
              .inputs = read_each(source->inputs(), read_name),
              .outputs = read_each(source->outputs(), read_name),
              .name = read_text(source->name()),
              .opset = source->opset()};
    in_context(node.describe(), [&] {
      for (const schema::Attribute* attribute : *source->attributes()) {
        node.attributes.emplace(read_text(attribute->name()), read_attribute(*attribute, weights));
      }
    });
    return node;
  };
  const auto entries = read_each(stored.metadata(), [](const schema::Entry* entry) {
    return std::pair(read_text(entry->name()), read_text(entry->text()));
  });
  return {.inputs = read_each(stored.inputs(), read_info),
          .outputs = read_each(stored.outputs(), read_info),
          .constants = read_each(stored.constants(), read_constant),
          .nodes = read_each(stored.nodes(), read_node),
          .labels = read_each(stored.labels(), read_text),
          .metadata = {entries.begin(), entries.end()}};
}

}  // namespace

void refuse_impostors(std::string_view text) {
  require(!text.empty(), "the file is empty");
  require(!text.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the model: fetch the file with 'git lfs pull'");
  const size_t start = std::min(text.find_first_not_of(" \t\r\n\xef\xbb\xbf"), text.size());
  for (const std::string_view tag : {"<!DOCTYPE", "<!doctype", "<html", "<HTML"})
    require(!text.substr(start).starts_with(tag),
            "this is a web page, not the model: download the raw file");
}

Graph read_model_file(const MappedFile& file) {
  const size_t size = file.bytes.size();
  refuse_impostors(file.text());
  require(file.text().starts_with(std::string_view(kModelMagic.data(), kModelMagic.size())),
          "not an Ocellus model file; convert-model makes one from .onnx, .tflite or .json");
  ModelHeader header;
  require(size >= sizeof header, "the file is cut short inside its header");
  std::memcpy(&header, file.bytes.data(), sizeof header);
  if (header.version < kFirstModelFormat || header.version > kLatestModelFormat) {
    fail(ErrorCode::Unsupported,
         "the file has format version {}, and this build reads up to version {}: it is damaged, or "
         "needs a newer Ocellus",
         header.version, kLatestModelFormat);
  }
  require(header.graph_bytes < FLATBUFFERS_MAX_BUFFER_SIZE && header.weight_bytes < (1ULL << 62U),
          "the file is damaged: its header holds impossible sizes");
  const size_t weights_start =
      round_up(static_cast<int64_t>(sizeof header + header.graph_bytes), kWeightAlignment);
  const size_t expected = weights_start + header.weight_bytes;
  require(size == expected, "the file is {}: it has {} bytes, and its header says {}",
          size < expected ? "cut short" : "damaged", size, expected);
  require(XXH3_64bits(&file.bytes[kChecksumStart], size - kChecksumStart) == header.checksum,
          "the file is damaged: its checksum does not match");

  const auto* graph = reinterpret_cast<const std::uint8_t*>(file.bytes.data()) + sizeof header;
  constexpr flatbuffers::uoffset_t kMaxDepth = 64;
  constexpr flatbuffers::uoffset_t kMaxTables = 20'000'000;
  flatbuffers::Verifier verifier(graph, header.graph_bytes, kMaxDepth, kMaxTables);
  require(schema::VerifyGraphBuffer(verifier), "the file is damaged: its graph is malformed");
  return read_graph(*schema::GetGraph(graph), {file.owner, file.bytes.subspan(weights_start)});
}

}  // namespace ocellus
