// JSON graph descriptions: docs/graph-descriptions.md.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "graph/base/fail.h"
#include "graph/base/text.h"
#include "graph/builder/draft.h"
#include "graph/builder/plain_numbers.h"
#include "graph/import/importers.h"
#include "graph/import/npy.h"
#include "graph/lower/validate.h"

namespace ocellus {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxDepth = 32;

/// Refuses deep nesting and repeated keys, which the parser would take. Its own callback is of no
/// use for that, as it makes a list of objects take quadratic time.
class Checker : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_array(size_t) override { return enter(); }
  bool start_object(size_t) override { return enter(); }
  bool end_array() override { return leave(); }
  bool end_object() override { return leave(); }
  bool key(string_t& name) override {
    require(keys_.back().insert(name).second, "key \"{}\" appears twice", name);
    if (name == "op") check_node_count(++nodes_);
    return true;
  }
  bool parse_error(size_t, const std::string&, const Json::exception&) override { return false; }

 private:
  bool enter() {
    require(keys_.size() < kMaxDepth, "the JSON is nested more than {} deep", kMaxDepth);
    keys_.emplace_back();
    return true;
  }
  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;
  size_t nodes_ = 0;
};

Json parse(std::string_view text) {
  try {
    Checker checker;
    Json::sax_parse(text, &checker, Json::input_format_t::json, /*strict=*/true,
                    /*ignore_comments=*/true);
    return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail(ErrorCode::InvalidModel, "not valid JSON: {}", message.substr(message.find(' ') + 1));
  }
}

void expect(bool condition, const Json& value, std::string_view what) {
  if (!condition)
    fail(ErrorCode::InvalidModel, "expected {}, but found {}", what, value.dump().substr(0, 60));
}

void check_keys(const Json& object, std::initializer_list<std::string_view> known) {
  expect(object.is_object(), object, "an object");
  for (const auto& item : object.items()) {
    require(std::ranges::count(known, item.key()) > 0, "unknown key '{}'; the keys here are {}",
            item.key(), join(known));
  }
}

template <class Read>
auto member(const Json& object, const char* key, const Read& read) {
  require(object.contains(key), "key '{}' is missing", key);
  return in_context(key, [&] { return read(object[key]); });
}

template <class Read>
auto list_of(const Read& read) {
  return [read](const Json& list) {
    expect(list.is_array(), list, "a list");
    std::vector<decltype(read(list))> values;
    for (const Json& item : list) values.push_back(read(item));
    return values;
  };
}

/// Calls `read` for each object of a list that may be absent. Errors say which one it was.
template <class Read>
void for_each_entry(const Json& root, const char* key, const Read& read) {
  if (!root.contains(key)) return;
  expect(root[key].is_array(), root[key], fmt::format("a list of {}", key));
  int position = 0;
  for (const Json& entry : root[key]) {
    const bool named = entry.contains("name") && entry["name"].is_string();
    in_context(fmt::format("{}[{}]{}", key, position++, named ? " " + entry["name"].dump() : ""),
               [&] { read(entry); });
  }
}

std::string read_text(const Json& value) {
  expect(value.is_string(), value, "a string");
  return value.get<std::string>();
}

int64_t read_integer(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value.is_number_integer()) return value.get<int64_t>();
  const double real = value.is_number() ? value.get<double>() : NAN;
  expect(real == std::floor(real) && std::fabs(real) <= 0x1p53, value, "an integer");
  return static_cast<int64_t>(real);
}

double read_real(const Json& value) {
  expect(value.is_number(), value, "a number");
  return value.get<double>();
}

DataType read_type(const Json& value) { return type_called(read_text(value)); }

Dimension read_dimension(const Json& value) {
  if (value.is_string()) return {{}, read_text(value)};
  expect(value.is_number() && value >= 0, value, "a size, or the name of a run-time dimension");
  return {read_integer(value), {}};
}

Tensor read_tensor(const Json& object) {
  const DataType type = member(object, "type", read_type);
  const Shape shape = member(object, "shape", list_of(read_integer));
  if (is_float(type)) return make_tensor(type, shape, member(object, "values", list_of(read_real)));
  const std::vector<int64_t> values = member(object, "values", list_of(read_integer));
  Tensor tensor = make_integer_tensor(type, shape, values);
  const std::vector<int64_t> stored = to_integers(tensor);
  for (size_t i = 0; i < values.size(); ++i) {
    const Json& given = object["values"][i];
    const bool sign_fits = is_signed_integer(type) ? !given.is_number_unsigned() || values[i] >= 0
                                                   : given.is_number_unsigned() || values[i] >= 0;
    require(stored[i] == values[i] && sign_fits, "{} does not fit in {}", given.dump(),
            name_of(type));
  }
  return tensor;
}

Attribute read_attribute(const Json& value) {
  if (value.is_string()) return read_text(value);
  if (value.is_number_float()) return static_cast<float>(read_real(value));
  if (value.is_object()) {
    check_keys(value, {"type", "shape", "values"});
    return read_tensor(value);
  }
  if (!value.is_array()) return read_integer(value);
  if (!value.empty() && value[0].is_string()) return list_of(read_text)(value);
  if (std::ranges::none_of(value, &Json::is_number_float)) return list_of(read_integer)(value);
  const std::vector<double> reals = list_of(read_real)(value);
  return std::vector<float>(reals.begin(), reals.end());
}

Node read_node(const Json& object) {
  check_keys(object, {"op", "name", "inputs", "outputs", "attributes"});
  Node node{.op = member(object, "op", read_text),
            .outputs = member(object, "outputs", list_of(read_text))};
  if (object.contains("inputs")) node.inputs = member(object, "inputs", list_of(read_text));
  if (object.contains("name")) node.name = member(object, "name", read_text);
  const Json attributes = object.value("attributes", Json::object());
  expect(attributes.is_object(), attributes, "an object of attributes");
  for (const auto& item : attributes.items()) {
    node.attributes.emplace(item.key(),
                            in_context(item.key(), [&] { return read_attribute(item.value()); }));
  }
  return node;
}

std::filesystem::path find_file(const ImportChain& chain, const std::filesystem::path& name) {
  namespace fs = std::filesystem;
  fs::path beside = chain.files.empty() ? name : chain.files.back().parent_path() / name;
  std::error_code error;
  if (fs::exists(beside, error) || error) return beside;
  for (const fs::path& folder : chain.weight_folders) {
    std::set<fs::path> places = {folder};
    for (fs::directory_iterator at(folder, error); !error && at != fs::directory_iterator();
         at.increment(error))
      places.insert(at->path());
    if (error) fail(ErrorCode::Io, "{}: {}", folder.string(), error.message());
    for (const fs::path& place : places) {
      if (fs::exists(place / name, error)) return place / name;
    }
  }
  fail(ErrorCode::Io, "{}: No such file: put it there, or name its folder with --weights",
       beside.string());
}

Graph read_model(const Node& call, ImportChain chain) {
  require(call.attributes.size() <= 1, "a Model takes only the attribute 'path'");
  chain.files.push_back(find_file(chain, call.text("path")));
  return in_context(chain.files.back().string(), [&] { return import_graph(chain); });
}

Tensor read_constant(const Json& entry, const ImportChain& chain) {
  check_keys(entry, {"name", "type", "shape", "values", "path"});
  if (!entry.contains("path")) return read_tensor(entry);
  require(!entry.contains("values"), "it has both 'values' and 'path'");
  const std::filesystem::path path = find_file(chain, member(entry, "path", read_text));
  const Tensor stored = in_context(path.string(), [&] { return decode_npy(map_file(path)); });
  if (entry.contains("shape")) {
    const Shape shape = member(entry, "shape", list_of(read_integer));
    require(shape == stored.shape(), "its shape is {}, but {} holds {}", to_string(shape),
            path.string(), to_string(stored.shape()));
  }
  return entry.contains("type") ? convert_exactly(stored, member(entry, "type", read_type))
                                : stored;
}

}  // namespace

Graph import_description(std::string_view text, const ImportChain& chain) {
  const Json root = parse(text);
  check_keys(root, {"opset", "inputs", "constants", "nodes", "outputs"});
  GraphDraft draft(root.contains("opset") ? member(root, "opset", read_integer) : kDefaultOpset);
  for_each_entry(root, "inputs", [&](const Json& entry) {
    check_keys(entry, {"name", "type", "shape"});
    draft.add_input({member(entry, "name", read_text), member(entry, "type", read_type),
                     member(entry, "shape", list_of(read_dimension))});
  });
  for_each_entry(root, "constants", [&](const Json& entry) {
    const Tensor elements = read_constant(entry, chain);
    draft.add_constant(elements, member(entry, "name", read_text));
  });
  for_each_entry(root, "nodes", [&](const Json& entry) {
    Node node = read_node(entry);
    if (node.op == "Model") return draft.add_written_model(read_model(node, chain), node);
    chain.given.define(node);
    draft.add_written_node(std::move(node));
  });
  return std::move(draft).finish_written(member(root, "outputs", list_of(read_text)));
}

}  // namespace ocellus
