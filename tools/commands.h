// The two commands. Each gives its exit status.
#pragma once

namespace ocellus::cli {

int run_model(int argc, char** argv);
int convert_model(int argc, char** argv);

}  // namespace ocellus::cli
