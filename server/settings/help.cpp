#include "server/settings/help.h"

#include <fmt/format.h>

#include "engine/kernels/dispatch.h"
#include "server/settings/table.h"

namespace bramble {
namespace {

// The flag, and beside it the help, wrapped for a terminal of 80 columns.
std::string flag_help(const Setting& setting) {
  constexpr size_t indent = 29;
  constexpr size_t room = 80 - indent;
  std::string text =
      fmt::format("  {:<{}} ", fmt::format("{} {}", setting.flag(), setting.value_name), indent - 3);
  std::string_view rest = setting.help;
  for (size_t cut = 0; rest.size() > room && (cut = rest.rfind(' ', room)) != rest.npos;) {
    text += fmt::format("{}\n{:{}}", rest.substr(0, cut), "", indent);
    rest.remove_prefix(cut + 1);
  }
  return fmt::format("{}{}\n", text, rest);
}

}  // namespace

std::string program_help() {
  std::string text =
      "Bramble runs one language model across the machines of a LAN.\n\n"
      "Usage: bramble COMMAND [FLAGS]\n\nCommands:\n";
  for (const CommandInfo& info : command_table()) {
    text += fmt::format("  {:<12}{}\n", info.name, info.summary);
  }
  return text +
         fmt::format(
             "\nExample:\n  {}\n\n"
             "'bramble COMMAND --help' lists a command's flags, and 'bramble --version' the version.\n",
             command_info(Command::serve).example);
}

std::string command_help(Command command) {
  const CommandInfo& info = command_info(command);
  std::string text = fmt::format("{}.\n\nUsage: bramble {}{} [FLAGS]\n\nFlags:\n", info.summary, info.name,
                                 command == Command::pull ? " OWNER/NAME[:QUANT]" : "");
  for (const Setting& setting : setting_table()) {
    if (setting.commands.contains(command) && setting.has_help()) text += flag_help(setting);
  }
  return text + fmt::format(
                    "\nA flag overrides its variable (BRAMBLE_LOG_LEVEL for --log-level), which\noverrides "
                    "the config file.\n\nExample:\n  {}\n",
                    info.example);
}

std::string version_text() {
  return fmt::format("bramble {} ({} kernels)\n", BRAMBLE_VERSION, kernel_set_name(default_kernel_set()));
}

}  // namespace bramble
