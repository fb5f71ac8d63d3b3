// The texts of --help and --version, each ending in a newline.
#pragma once

#include <string>

#include "server/settings/command.h"

namespace bramble {

std::string program_help();
std::string command_help(Command command);
std::string version_text();

}  // namespace bramble
