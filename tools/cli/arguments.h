// The command lines of both tools. They are parsed in one file, as the parser is slow to compile.
#pragma once

#include <ocellus/device.h>
#include <ocellus/import.h>

#include <variant>

namespace ocellus::cli {

/// What both tools take.
struct ModelArguments {
  std::string path;
  std::vector<std::string> shapes;             ///< Each [NAME=]1x3x224x224.
  std::vector<std::string> tensors;            ///< To give as outputs, after the model's own.
  std::optional<Preprocessing> preprocessing;  ///< If any of its flags was given.
};

struct ConvertArguments {
  ModelArguments model;
  std::string output;
};

struct RunArguments {
  ModelArguments model;
  std::vector<std::string> inputs;  ///< Each [NAME=]FILE.
  std::string output_folder;
  SessionOptions session;
  std::string labels;
  int top = 0;
  int bench = 0;
  bool profile = false;
  bool plan = false;
  bool verify = false;
  bool info = false;
  bool list_devices = false;
  bool json = false;
};

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

/// The arguments, or the exit status once help or a usage error has been printed.
std::variant<ConvertArguments, int> parse_convert_arguments(int argc, char** argv);
std::variant<RunArguments, int> parse_run_arguments(int argc, char** argv);

}  // namespace ocellus::cli
