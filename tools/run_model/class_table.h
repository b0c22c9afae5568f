// The file of --table: CSV as in RFC 4180, with a row for each of a picture's best classes.
#pragma once

#include "graph/base/files.h"
#include "tools/run_model/report.h"

namespace ocellus::cli {

class ClassTable {
 public:
  /// `file` is empty for a frame of a video. A picture that has failed gets one row, with its
  /// error.
  void add(const Answer& answer, const std::string& file) {
    const std::string start = fmt::format("{},{}", as_cell(file), answer.frame.number);
    if (!answer.error.empty()) text_ += fmt::format("{},,,,,{}\n", start, as_cell(answer.error));
    size_t rank = 0;
    for (const RankedClass& each : answer.top) {
      text_ += fmt::format("{},{},{},{},{},\n", start, ++rank, each.index, as_cell(each.label),
                           static_cast<float>(each.score));
    }
  }

  void write(const std::filesystem::path& path) const { write_atomically(path, {bytes_of(text_)}); }

 private:
  static std::string as_cell(const std::string& text) {
    if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
    std::string cell = "\"";
    for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
    return cell + '"';
  }

  std::string text_ = "file,frame,rank,class,label,score,error\n";
};

}  // namespace ocellus::cli
