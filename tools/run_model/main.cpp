#include "tools/commands.h"

int main(int argc, char** argv) { return ocellus::cli::run_model(argc, argv); }
