// An operator that has no rule becomes one node, for a user's definition.
#include <flatbuffers/flexbuffers.h>

#include "graph/import/tflite/translator.h"

namespace ocellus::tflite {
namespace {

ocellus::Tensor option_bytes(const void* data, size_t size) {
  return ocellus::Tensor(TensorView(DataType::U8, data, {static_cast<int64_t>(size)}));
}

template <class List>
std::optional<Attribute> read_option_list(const List& list) {
  Shape integers;
  std::vector<float> reals;
  std::vector<std::string> texts;
  for (size_t i = 0; i < list.size(); ++i) {
    const flexbuffers::Reference value = list[i];
    if (value.IsIntOrUint() || value.IsBool()) integers.push_back(value.AsInt64());
    if (value.IsNumeric() || value.IsBool()) reals.push_back(value.AsFloat());
    if (value.IsString()) texts.push_back(value.AsString().str());
    if (value.IsKey()) texts.emplace_back(value.AsKey());
  }
  if (integers.size() == list.size()) return integers;
  if (reals.size() == list.size()) return reals;
  if (texts.size() == list.size()) return texts;
  return std::nullopt;
}

std::optional<Attribute> read_option(const flexbuffers::Reference& value) {
  if (value.IsIntOrUint() || value.IsBool()) return value.AsInt64();
  if (value.IsFloat()) return value.AsFloat();
  if (value.IsString()) return value.AsString().str();
  if (value.IsBlob()) return option_bytes(value.AsBlob().data(), value.AsBlob().size());
  if (value.IsTypedVector()) return read_option_list(value.AsTypedVector());
  if (value.IsFixedTypedVector()) return read_option_list(value.AsFixedTypedVector());
  if (value.IsUntypedVector()) return read_option_list(value.AsVector());
  return std::nullopt;
}

/// Nothing unless they are a FlexBuffer's map of numbers, texts and lists.
std::optional<Attributes> read_option_map(Bytes stored) {
  // The file need not align them.
  const ocellus::Tensor copy = option_bytes(stored.data(), stored.size());
  const auto* data = static_cast<const std::uint8_t*>(copy.data());
  std::vector<std::uint8_t> visited;
  if (stored.size() < 3 || !flexbuffers::VerifyBuffer(data, stored.size(), &visited))
    return std::nullopt;
  const flexbuffers::Reference root = flexbuffers::GetRoot(data, stored.size());
  if (!root.IsMap()) return std::nullopt;
  const flexbuffers::TypedVector keys = root.AsMap().Keys();
  const flexbuffers::Vector values = root.AsMap().Values();
  Attributes attributes;
  for (size_t i = 0; i < std::min(keys.size(), values.size()); ++i) {
    if (values[i].IsNull()) continue;
    std::optional<Attribute> value = read_option(values[i]);
    if (!value) return std::nullopt;
    attributes.emplace(keys[i].AsKey(), *std::move(value));
  }
  return attributes;
}

}  // namespace

void translate_unknown(Translation& op, const std::string& name) {
  Attributes attributes;
  if (const Bytes stored = op.custom_options(); !stored.empty()) {
    attributes = read_option_map(stored).value_or(
        Attributes{{"options", option_bytes(stored.data(), stored.size())}});
  }
  // They are not read, so a definition must say that it does without them.
  if (op.source().options() != nullptr)
    attributes["builtin_options"] = static_cast<int64_t>(op.source().options_type());
  op.set_outputs(op.add_many(op.output_count(), name, op.inputs(), std::move(attributes)));
}

}  // namespace ocellus::tflite
