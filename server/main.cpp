#include "server/commands/commands.h"

int main(int argc, char** argv) {
  return bramble::run_program({argv + 1, argv + argc});
}
