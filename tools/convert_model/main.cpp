#include "tools/commands.h"

int main(int argc, char** argv) { return ocellus::cli::convert_model(argc, argv); }
