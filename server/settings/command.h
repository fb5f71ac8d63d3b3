// The program's commands, as the command line and the help know them.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

namespace bramble {

enum class Command {
  serve,
  worker,
  chat,
  inference,
  bench,
  plan,
  gpu,
  perplexity,
  tokenize,
  pull,
  list,
  rm,
  convert,
  keygen,
  health
};

class CommandSet {
 public:
  constexpr CommandSet(std::initializer_list<Command> commands) {
    for (const Command command : commands) bits_ |= bit(command);
  }

  constexpr bool contains(Command command) const { return (bits_ & bit(command)) != 0; }

 private:
  static constexpr unsigned bit(Command command) { return 1U << static_cast<unsigned>(command); }

  unsigned bits_ = 0;
};

struct CommandInfo {
  Command command;
  std::string_view name;
  std::string_view summary;
  std::string_view example;
};

std::span<const CommandInfo> command_table();
const CommandInfo& command_info(Command command);

}  // namespace bramble
