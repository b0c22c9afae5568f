#include "graph/import/tflite/metadata.h"

#include <minizip/unzip.h>

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/memory_file.h"
#include "graph/import/metadata_text.h"
#include "graph/model/labels.h"

namespace ocellus::tflite {
namespace {

/// The kind of attached file that names each index of an axis.
constexpr int kAxisLabels = 2;
constexpr size_t kMostLabelBytes = 64 << 20;

/// Has minizip read `model`. None of its own functions is kept, as its versions differ in what
/// their stream is. They also differ in their integers' types, and in whether they know of several
/// disks.
template <class Access>
void read_from_memory(Access& access, MemoryFile& model) {
  access.opaque = &model;
  access.zopen_file = [](void* opaque, const char*, int) { return opaque; };
  access.zread_file = [](void*, void* file, void* to, auto size) {
    return static_cast<decltype(size)>(MemoryFile::at(file).read(to, size));
  };
  access.ztell_file = [](void*, void* file) {
    return static_cast<long>(MemoryFile::at(file).position());
  };
  access.zseek_file = [](void*, void* file, auto offset, int origin) -> long {
    return MemoryFile::at(file).seek(static_cast<long>(offset), origin) ? 0 : -1;
  };
  access.zclose_file = access.zerror_file = [](void*, void*) { return 0; };
  if constexpr (requires { access.zopendisk_file; })
    access.zopendisk_file = [](void*, void*, std::uint32_t, int) -> void* { return nullptr; };
}

/// Attached files lie in a zip archive at the model's end.
std::optional<std::string> read_attached(Bytes model, const std::string& name) {
  zlib_filefunc_def access{};
  MemoryFile file(model);
  read_from_memory(access, file);
  const std::unique_ptr<void, decltype(&unzClose)> archive(unzOpen2("", &access), unzClose);
  unz_file_info entry{};
  if (!archive || unzLocateFile(archive.get(), name.c_str(), {}) != UNZ_OK ||
      unzGetCurrentFileInfo(archive.get(), &entry, nullptr, 0, nullptr, 0, nullptr, 0) != UNZ_OK)
    return std::nullopt;
  std::string text(std::min<size_t>(entry.uncompressed_size, kMostLabelBytes), '\0');
  require(unzOpenCurrentFile(archive.get()) == UNZ_OK &&
              std::cmp_equal(unzReadCurrentFile(archive.get(), text.data(), text.size()),
                             entry.uncompressed_size) &&
              unzCloseCurrentFile(archive.get()) == UNZ_OK,
          "'{}' is damaged", name);
  return text;
}

void take_labels(const File& file, const PortNotes& notes, Graph& graph) {
  const std::vector<const AttachedFile*> files = tables_of(notes.files());
  const auto found = std::ranges::find(files, kAxisLabels, &AttachedFile::kind);
  if (found == files.end()) return;
  const std::string name = flatbuffers::GetString((*found)->name());
  const std::optional<std::string> text = read_attached(file.contents(), name);
  require(text.has_value(), "'{}' is not attached", name);
  // YOLOv5 and Ultralytics' older exports attach their whole dictionary in the labels' place.
  if (take_metadata_dictionary(text.value_or(""), graph)) return;
  std::vector<std::string> labels = in_context(
      "'" + name + "'", [&] { return labels_for(graph, label_lines(text.value_or(""))); });
  const std::vector<Dimension> shape = graph.outputs[0].shape.value_or(std::vector<Dimension>());
  require(std::ranges::count(shape, std::ssize(labels), &Dimension::size) > 0,
          "the {} labels of '{}' do not fit {}", labels.size(), name, to_string(graph.outputs[0]));
  graph.labels = std::move(labels);
}

void take_normalisation(const PortNotes& notes, TensorInfo& input) {
  for (const Processing* processing : tables_of(notes.processing())) {
    const Normalisation* step = processing->step_as_Normalisation();
    if (step == nullptr || step->mean() == nullptr || step->std() == nullptr) continue;
    input.mean.assign(step->mean()->begin(), step->mean()->end());
    input.std.assign(step->std()->begin(), step->std()->end());
  }
}

void take_notes(const File& file, Bytes stored, int64_t subgraph, Graph& graph) {
  // A copy is aligned, which a buffer need not be.
  const MappedFile copy = copy_to_memory(stored);
  const auto* data = reinterpret_cast<const std::uint8_t*>(copy.bytes.data());
  require(stored.size() >= 8 && stored.size() < FLATBUFFERS_MAX_BUFFER_SIZE &&
              flatbuffers::Verifier(data, stored.size()).VerifyBuffer<ModelNotes>(nullptr),
          "it is damaged");
  const auto all = tables_of(flatbuffers::GetRoot<ModelNotes>(data)->subgraphs());
  if (subgraph >= std::ssize(all)) return;
  const auto inputs = tables_of(all[subgraph]->inputs());
  for (size_t i = 0; i < std::min(inputs.size(), graph.inputs.size()); ++i)
    take_normalisation(*inputs[i], graph.inputs[i]);
  const auto outputs = tables_of(all[subgraph]->outputs());
  if (!outputs.empty() && !graph.outputs.empty()) take_labels(file, *outputs[0], graph);
}

/// Ultralytics attaches one of these to its exports, and YOLOv5 the last.
void take_dictionary(const File& file, Graph& graph) {
  for (const char* name : {"metadata.json", "temp_meta.txt", "meta.txt"}) {
    const std::optional<std::string> text = read_attached(file.contents(), name);
    if (!text) continue;
    require(take_metadata_dictionary(*text, graph), "'{}' is no dictionary", name);
    return;
  }
}

void warn_of_failure(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    log_warning(fmt::format("the model's metadata is not all used: {}", error.what()));
  }
}

}  // namespace

void read_metadata(const File& file, int64_t subgraph, Graph& graph) {
  for (const Metadata* entry : tables_of(file.model().metadata())) {
    if (flatbuffers::GetString(entry->name()) == "TFLITE_METADATA")
      warn_of_failure([&] { take_notes(file, file.buffer(entry->buffer()), subgraph, graph); });
  }
  warn_of_failure([&] { take_dictionary(file, graph); });
}

}  // namespace ocellus::tflite
