#include "server/settings/command_line.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "engine/io/parsing.h"
#include "server/settings/help.h"
#include "server/settings/nearest.h"
#include "server/settings/settings.h"
#include "server/settings/values.h"

namespace bramble {
namespace {

bool asks_for_help(std::string_view word) {
  return word == "help" || word == "--help" || word == "-h" || word == "--usage";
}

Command find_command(const std::string& name) {
  std::vector<std::string> known;
  for (const CommandInfo& info : command_table()) {
    if (info.name == name) return info.command;
    known.emplace_back(info.name);
  }
  if (mentions_api_key(name)) throw UsageError("the first argument must be a command, such as 'serve'");
  const auto meant = nearest(name, known);
  throw UsageError(fmt::format("unknown command {}; {}", quote(name),
                               meant ? fmt::format("did you mean '{}'?", *meant)
                                     : fmt::format("the commands are {}", fmt::join(known, ", "))));
}

[[noreturn]] void refuse_argument(const std::string& argument, Command command, bool may_be_key) {
  const std::string_view command_name = command_info(command).name;
  const std::string see_help = fmt::format("see 'bramble {} --help'", command_name);
  const size_t dashes = argument.find_first_not_of('-');
  if (dashes == 0 || dashes == std::string::npos) {
    throw UsageError(fmt::format("unexpected argument {}; {}",
                                 may_be_key ? "(not shown, as it may be a key)" : quote(argument), see_help));
  }
  const std::string flag = argument.substr(0, argument.find_first_of("=: ", dashes));
  const std::string name = flag.substr(dashes);
  if (flag.size() < argument.size() && argument[flag.size()] != '=' && find_setting(name) != nullptr) {
    throw UsageError(fmt::format("{} and its value must be two arguments, or be joined by =", flag));
  }
  std::vector<std::string> known{"help", "version"};
  for (const Setting& setting : setting_table()) {
    if (setting.commands.contains(command)) known.emplace_back(setting.name);
  }
  const auto meant = nearest_setting(name, known);
  const std::string advice = meant ? fmt::format("did you mean --{}?", *meant) : see_help;
  if (const Setting* other = find_setting(name); other != nullptr && !other->accepted_by(command)) {
    throw UsageError(fmt::format("'{}' does not take {}; {}", command_name, flag, advice));
  }
  throw UsageError(fmt::format("unknown flag {}; {}", quote(flag), advice));
}

CLI::Option* add_setting(CLI::App& app, const Setting& setting) {
  if (setting.is_switch()) return app.add_flag(setting.flag());
  CLI::Option* option = app.add_option(setting.flag())->type_name(std::string(setting.value_name));
  if (setting.is_list()) return option->expected(1, -1)->allow_extra_args()->take_all();
  return option->take_last();
}

CommandLine parse_flags(Command command, std::vector<std::string> arguments) {
  CLI::App app;
  app.allow_extras();
  app.set_help_flag("-h,--help,--usage");
  const CLI::Option* version = app.add_flag("--version");
  std::map<const Setting*, const CLI::Option*> options;
  for (const Setting& setting : setting_table()) {
    if (setting.accepted_by(command)) options[&setting] = add_setting(app, setting);
  }

  const bool has_api_key = std::ranges::any_of(arguments, mentions_api_key);
  std::ranges::reverse(arguments);  // as CLI11 wants them
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return {.answer = command_help(command)};
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; see 'bramble {} --help'", error.what(), command_info(command).name));
  }
  if (version->count() > 0) return {.answer = version_text()};

  CommandLine line{.command = command};
  for (const auto& [setting, option] : options) {
    const std::vector<std::string>& texts = option->results();
    if (texts.empty()) continue;
    // The next flag was taken for the value, and an error about that value would show the key.
    if (setting->name != "prompt" && texts.back().starts_with("--api-key")) {
      throw UsageError(setting->flag() + " lacks its value");
    }
    line.values[setting] = {setting->is_list() ? fmt::to_string(fmt::join(texts, ",")) : texts.back(),
                            setting->flag()};
  }
  for (const std::string& argument : app.remaining()) {
    const bool names_model = command == Command::pull && !argument.starts_with('-') &&
                             line.values.emplace(find_setting("model"), GivenValue{argument, "MODEL"}).second;
    if (!names_model) refuse_argument(argument, command, has_api_key);
  }
  return line;
}

}  // namespace

CommandLine parse_command_line(std::vector<std::string> arguments) {
  if (arguments.empty()) return {.answer = program_help()};
  if (asks_for_help(arguments[0])) {
    const bool names_command = arguments.size() > 1 && !arguments[1].starts_with('-');
    return {.answer = names_command ? command_help(find_command(arguments[1])) : program_help()};
  }
  // Flags with no command are how distributed-llama starts its API server.
  if (arguments[0].starts_with('-')) return parse_flags(Command::serve, std::move(arguments));
  const Command command = find_command(arguments[0]);
  arguments.erase(arguments.begin());
  return parse_flags(command, std::move(arguments));
}

}  // namespace bramble
