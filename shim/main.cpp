#include "shim/cli/parser.h"

int main(int argc, char** argv) {
  return ranchshim::shim::run_command_line({argv + 1, argv + argc});
}
