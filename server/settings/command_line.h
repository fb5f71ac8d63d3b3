#pragma once

#include <string>
#include <vector>

#include "server/settings/table.h"

namespace bramble {

struct CommandLine {
  std::string answer;  // the help or the version, if that was asked for
  Command command = Command::serve;
  GivenValues values;  // also of the flags that the command accepts only to ignore them
  std::vector<std::string> models_to_remove;
};

// `arguments` lacks the program's name. Throws UsageError.
CommandLine parse_command_line(std::vector<std::string> arguments);

}  // namespace bramble
