// The part of the C API that is built into the import library.
#include <ocellus/import.h>

#include "runtime/bindings/c/handles.h"

namespace ocellus::c {
extern "C" {

ocellus_status* ocellus_model_import(const char* path, const ocellus_import_options* options,
                                     ocellus_model** model) {
  return making(__func__, model, [&] {
    const ocellus_import_options theirs = read_struct(options, "options");
    ImportOptions own;
    if (theirs.weight_folder != nullptr) own.weight_folders = {theirs.weight_folder};
    if (theirs.signature != nullptr) own.signature = theirs.signature;
    return new ocellus_model(import_model(given(path, "path"), own));
  });
}

ocellus_status* ocellus_model_import_bytes(const void* contents, size_t bytes,
                                           ocellus_model** model) {
  return making(__func__, model,
                [&] { return new ocellus_model(import_bytes(read_bytes(contents, bytes))); });
}

}  // extern "C"
}  // namespace ocellus::c
