#include "server/settings/command_line.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>  // slow to compile, so no other file includes it
#include <algorithm>

#include "engine/io/parsing.h"
#include "engine/kernels/dispatch.h"
#include "server/settings/nearest.h"
#include "server/settings/settings.h"
#include "server/settings/values.h"

namespace bramble {
namespace {

// Breaks a text into lines for the help's right column, which CLI11 2.1 does not do.
std::string wrapped(std::string_view words) {
  constexpr size_t room = 50;
  std::string text(words);
  for (size_t start = 0; text.size() - start > room; ++start) {
    start = text.rfind(' ', start + room);
    text.at(start) = '\n';
  }
  return text;
}

std::string version_text() {
  return fmt::format("bramble {} ({} kernels)\n", BRAMBLE_VERSION, kernel_set_name(default_kernel_set()));
}

void add_setting(CLI::App& app, const Setting& setting, Command command) {
  CLI::Option* option = setting.is_switch() ? app.add_flag(setting.flag()) : app.add_option(setting.flag());
  const std::string value_name(setting.value_name);
  option->description(wrapped(setting.help))->type_name(value_name)->option_text(value_name)->take_last();
  if (setting.is_list()) option->expected(1, -1)->allow_extra_args()->take_all();
  if (!setting.commands.contains(command) || !setting.has_help()) option->group("");  // hidden
}

void add_commands(CLI::App& program) {
  // Extra arguments are refused later, with a suggestion and without showing a key. With at most one command,
  // a host may be named "worker".
  program.allow_extras()->require_subcommand(0, 1);
  program.set_help_flag("-h,--help,--usage", "Print this help");
  program.set_version_flag("--version", version_text)->description("Print the version and the kernel set");
  for (const CommandInfo& info : command_table()) {
    CLI::App& app = *program.add_subcommand(std::string(info.name), wrapped(info.summary));
    app.set_version_flag("--version", version_text)->group("");
    if (info.command == Command::pull) {
      app.add_option("MODEL")->description("OWNER/NAME[:QUANT] on Hugging Face");
    }
    if (info.command == Command::rm) {
      CLI::Option* names = app.add_option("NAME")->description("One or more, as 'bramble list' shows them");
      names->option_text(" ")->expected(1, -1)->allow_extra_args()->take_all();
    }
    for (const Setting& setting : setting_table()) {
      if (setting.accepted_by(info.command)) add_setting(app, setting, info.command);
    }
  }
}

// Null if the arguments name none.
const CommandInfo* chosen_command(const CLI::App& program) {
  for (const CommandInfo& info : command_table()) {
    if (program.got_subcommand(std::string(info.name))) return &info;
  }
  return nullptr;
}

// The example is not CLI11's footer, which its later versions break into lines that cannot be pasted.
std::string help_text(const CLI::App& program) {
  const CommandInfo* info = chosen_command(program);
  const std::string help = program.help();
  std::string_view hint;
  if (info == nullptr) {
    hint = "'bramble COMMAND --help' lists a command's flags.\n\n";
  } else if (program.get_subcommand(std::string(info->name))->get_option_no_throw("--config") != nullptr) {
    hint =
        "A flag overrides its variable (BRAMBLE_LOG_LEVEL for --log-level), which\n"
        "overrides the config file.\n\n";
  }
  return fmt::format("{}\n\n{}Example:\n  {}\n", help.substr(0, help.find_last_not_of('\n') + 1), hint,
                     (info == nullptr ? command_info(Command::serve) : *info).example);
}

std::string see_help(const CommandInfo* info) {
  return fmt::format("see 'bramble {} --help'", info == nullptr ? "COMMAND" : info->name);
}

// CLI11 would look past an unknown word for a command, and suggests nothing.
void require_command(const std::string& name) {
  std::vector<std::string> known;
  for (const CommandInfo& info : command_table()) known.emplace_back(info.name);
  if (std::ranges::count(known, name) > 0) return;
  if (mentions_api_key(name)) throw UsageError("the first argument must be a command, such as 'serve'");
  const auto meant = nearest(name, known);
  throw UsageError(fmt::format("unknown command {}; {}", quote(name),
                               meant ? fmt::format("did you mean '{}'?", *meant)
                                     : fmt::format("the commands are {}", fmt::join(known, ", "))));
}

[[noreturn]] void refuse_argument(const std::string& argument, const CommandInfo& info, bool may_be_key) {
  const size_t dashes = argument.find_first_not_of('-');
  if (dashes == 0 || dashes == std::string::npos) {
    throw UsageError(fmt::format("unexpected argument {}; {}",
                                 may_be_key ? "(not shown, as it may be a key)" : quote(argument),
                                 see_help(&info)));
  }
  const std::string flag = argument.substr(0, argument.find_first_of("=: ", dashes));
  const std::string name = flag.substr(dashes);
  if (flag.size() < argument.size() && argument[flag.size()] != '=' && find_setting(name) != nullptr) {
    throw UsageError(fmt::format("{} and its value must be two arguments, or be joined by =", flag));
  }
  std::vector<std::string> known{"help", "version"};
  for (const Setting& setting : setting_table()) {
    if (setting.commands.contains(info.command)) known.emplace_back(setting.name);
  }
  const auto meant = nearest_setting(name, known);
  const std::string advice = meant ? fmt::format("did you mean --{}?", *meant) : see_help(&info);
  if (const Setting* other = find_setting(name); other != nullptr && !other->accepted_by(info.command)) {
    throw UsageError(fmt::format("'{}' does not take {}; {}", info.name, flag, advice));
  }
  throw UsageError(fmt::format("unknown flag {}; {}", quote(flag), advice));
}

// Null unless the argument is a flag that takes the next one for its value, as CLI11 lets "--flag=" do too.
const Setting* setting_awaiting_value(std::string_view argument) {
  if (!argument.starts_with("--")) return nullptr;
  if (argument.ends_with('=')) argument.remove_suffix(1);
  const Setting* setting = find_setting(argument.substr(2));
  return setting != nullptr && !setting->is_switch() ? setting : nullptr;
}

// A text may be anything, but must not show the API key. A key may begin with dashes, so after its flag only
// a real flag counts. Elsewhere a misspelt one does too.
bool is_flag_after(const Setting& setting, std::string_view argument) {
  if (setting.value_name == "TEXT") return setting.name != "prompt" && argument.starts_with("--api-key");
  if (argument == "-h") return true;
  if (!argument.starts_with("--")) return false;
  argument.remove_prefix(2);
  if (setting.value_name == "KEY") {
    const std::string_view name = argument.substr(0, argument.find('='));
    return find_setting(name) != nullptr || name == "help" || name == "usage" || name == "version";
  }
  const std::string_view name = argument.substr(0, argument.find_first_of("=: "));
  const auto fits = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || letter == '-' || letter == '_';
  };
  return name.find_first_not_of('-') != std::string_view::npos && std::ranges::all_of(name, fits);
}

// CLI11 takes whatever follows a flag for its value. The message leaves that out, since it may hold a key.
void require_values(const std::vector<std::string>& arguments) {
  for (size_t i = 0; i + 1 < arguments.size(); ++i) {
    const Setting* setting = setting_awaiting_value(arguments[i]);
    if (setting != nullptr && is_flag_after(*setting, arguments[i + 1])) {
      throw UsageError(fmt::format("{0} lacks its value; one that looks like a flag is written {0}=VALUE",
                                   setting->flag()));
    }
  }
}

GivenValues given_values(const CLI::App& app) {
  GivenValues values;
  for (const Setting& setting : setting_table()) {
    const CLI::Option* option = app.get_option_no_throw(setting.flag());
    if (option == nullptr || option->empty()) continue;
    const std::vector<std::string>& texts = option->results();
    values[&setting] = {setting.is_list() ? fmt::to_string(fmt::join(texts, ",")) : texts.back(),
                        setting.flag()};
  }
  if (const CLI::Option* model = app.get_option_no_throw("MODEL"); model != nullptr && !model->empty()) {
    if (!values.emplace(find_setting("model"), GivenValue{model->results().back(), "MODEL"}).second) {
      throw UsageError("name the model once, with or without --model");
    }
  }
  return values;
}

}  // namespace

CommandLine parse_command_line(std::vector<std::string> arguments) {
  CLI::App program("Bramble runs language models across the machines of a LAN.", "bramble");
  add_commands(program);
  if (arguments.empty()) arguments.emplace_back("help");
  if (arguments[0] == "help") arguments[0] = "--help";
  // Flags with no command are how distributed-llama starts its API server.
  if (arguments[0].starts_with('-') && program.get_option_no_throw(arguments[0]) == nullptr) {
    arguments.insert(arguments.begin(), "serve");
  }
  const size_t place = arguments[0].starts_with('-') ? 1 : 0;  // of the command, as in "--help serve"
  if (place < arguments.size() && !arguments[place].starts_with('-')) require_command(arguments[place]);
  require_values(arguments);

  const bool has_api_key = std::ranges::any_of(arguments, mentions_api_key);
  std::ranges::reverse(arguments);  // as CLI11 wants them
  try {
    program.parse(arguments);
  } catch (const CLI::CallForVersion& version) {
    return {.answer = version.what()};
  } catch (const CLI::CallForHelp&) {
    return {.answer = help_text(program)};
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; {}", error.what(), see_help(chosen_command(program))));
  }

  const CLI::App& app = *program.get_subcommands().at(0);
  const CommandInfo& info = *chosen_command(program);
  GivenValues values = given_values(app);
  for (const std::string& extra : program.remaining(true)) refuse_argument(extra, info, has_api_key);
  CommandLine line{.command = info.command, .values = std::move(values)};
  if (info.command == Command::rm) line.models_to_remove = app.get_option("NAME")->results();
  return line;
}

}  // namespace bramble
