// Metadata that an exporter has written as JSON, or as Python prints its values.
#pragma once

#include "graph/model/graph.h"

namespace ocellus {

/// Gives the graph the entries of a dictionary that metadata_keys.h lists. False if the text is no
/// dictionary.
bool take_metadata_dictionary(std::string_view text, Graph& graph);

/// From {0: 'cat', 1: "it's"}, {"0": "cat"} or ['cat']. Nothing if the text is none of those.
std::optional<std::vector<std::string>> parse_class_names(std::string_view text);

/// What RF-DETR's exporter says under the key `rfdetr_inference`.
struct RfDetrNotes {
  std::map<int64_t, std::string> names;  ///< By a class's number. COCO's numbers have gaps.
  std::optional<bool> antialias;
};

/// What is missing, or of another type, stays empty.
RfDetrNotes parse_rf_detr_notes(std::string_view text);

}  // namespace ocellus
