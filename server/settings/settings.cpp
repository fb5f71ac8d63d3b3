#include "server/settings/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pwd.h>
#include <unistd.h>

#include <set>

#include "engine/cluster/worker.h"
#include "engine/io/parsing.h"
#include "server/settings/command_line.h"
#include "server/settings/config_file.h"
#include "server/settings/nearest.h"
#include "server/settings/table.h"
#include "server/settings/values.h"

namespace bramble {
namespace {

constexpr std::string_view variable_prefix = "BRAMBLE_";

// An empty variable counts as unset. An environment file saved on Windows adds a carriage return.
std::string lookup(const Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  std::string text = found == environment.end() ? "" : found->second;
  if (text.ends_with('\r')) text.pop_back();
  return text;
}

std::filesystem::path default_cache_dir(const Environment& environment) {
  const std::filesystem::path cache_home = lookup(environment, "XDG_CACHE_HOME");
  if (cache_home.is_absolute()) return cache_home / "bramble";
  std::filesystem::path home = lookup(environment, "HOME");
  if (home.empty()) {  // as under systemd
    if (const passwd* user = getpwuid(getuid())) home = user->pw_dir;
  }
  return home / ".cache" / "bramble";
}

GivenValues read_variables(const Environment& environment) {
  GivenValues values;
  for (const Setting& setting : setting_table()) {
    std::string text = lookup(environment, setting.variable());
    if (!text.empty() && !setting.is_flag_only()) values[&setting] = {std::move(text), setting.variable()};
  }
  return values;
}

// Not an error, since scripts and Kubernetes set BRAMBLE_* variables of their own.
void warn_of_unknown_variables(const Environment& environment, std::vector<std::string>& warnings) {
  std::vector<std::string> names;
  std::set<std::string> variables{"BRAMBLE_ISA", "BRAMBLE_FIXED_STEP_COSTS"};
  for (const Setting& setting : setting_table()) {
    if (setting.is_flag_only()) continue;
    names.emplace_back(setting.name);
    variables.insert(setting.variable());
  }
  for (const auto& [variable, text] : environment) {
    if (!variable.starts_with(variable_prefix) || variables.contains(variable)) continue;
    const auto meant = nearest_setting(variable.substr(variable_prefix.size()), names);
    warnings.push_back(fmt::format(
        "unknown variable {}; {}", quote(variable),
        meant ? fmt::format("did you mean {}?", find_setting(*meant)->variable()) : "it has no effect"));
  }
}

void warn_of_ignored_flags(const CommandLine& line, std::vector<std::string>& warnings) {
  std::vector<std::string> ignored;
  for (const auto& [setting, value] : line.values) {
    if (!setting->commands.contains(line.command)) ignored.push_back(value.source);
  }
  if (ignored.empty()) return;
  warnings.push_back(fmt::format("ignoring flags of distributed-llama that 'bramble {}' has no use for: {}",
                                 command_info(line.command).name, fmt::join(ignored, ", ")));
}

// Variables and files are left alone, as they may be meant for a server too.
void warn_of_server_flags(const CommandLine& line, std::vector<std::string>& warnings) {
  const std::set<std::string_view> for_clients{
      "model",      "api-key",     "api-key-file", "config",
      "cache-dir",  "log-level",   "system",       "reasoning-effort",
      "max-tokens", "temperature", "top-k",        "top-p",
      "topp",       "min-p",       "seed"};
  std::vector<std::string> ignored;
  for (const auto& [setting, value] : line.values) {
    const bool runs_model =
        setting->commands.contains(Command::serve) && setting->commands.contains(Command::chat);
    if (runs_model && !for_clients.contains(setting->name)) ignored.push_back(value.source);
  }
  if (ignored.empty()) return;
  warnings.push_back(fmt::format("with --url the server runs the model, so these have no effect here: {}",
                                 fmt::join(ignored, ", ")));
}

// Any line may be a cluster key, so a file that holds some other sentence cannot be refused.
void warn_of_wordy_key(const Settings& settings, std::vector<std::string>& warnings) {
  if (settings.cluster_key.text().find(' ') == std::string::npos) return;
  warnings.emplace_back("the cluster key file holds several words; make sure that they are your secret key");
}

// Not an error, since it allows nothing and stored settings may hold it. "file://" is a real origin.
void warn_of_hostless_origins(const Settings& settings, std::vector<std::string>& warnings) {
  for (const std::string& origin : settings.cors_origins) {
    if (!origin.starts_with("http://") && !origin.starts_with("https://")) continue;
    const std::string_view authority = std::string_view(origin).substr(origin.find("//") + 2);
    if (!authority.empty() && !authority.starts_with(':')) continue;
    warnings.push_back(
        fmt::format("the origin {} in --cors-origins has no host, so it allows no page", quote(origin)));
  }
}

void assign(const GivenValues& values, Command command, Settings& settings) {
  for (const auto& [setting, value] : values) {
    if (!setting->commands.contains(command)) continue;
    try {
      setting->assign(settings, value.text);
    } catch (const std::invalid_argument& error) {
      throw UsageError(fmt::format("{}: {}", value.source, error.what()));
    }
  }
}

void choose_worker_host(Settings& settings, bool is_given) {
  if (settings.cluster_key || settings.insecure) {
    if (!is_given) settings.listen.host = "::";
  } else if (!net::is_loopback(settings.listen.host)) {
    throw UsageError(
        "a worker listens beyond loopback only with a cluster key: make one with 'bramble keygen' and give "
        "it to every node in BRAMBLE_CLUSTER_KEY, or add --insecure on a LAN you trust");
  }
}

}  // namespace

Environment process_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return environment;
}

Invocation read_invocation(const std::vector<std::string>& arguments, const Environment& environment) {
  const CommandLine line = parse_command_line(arguments);
  Invocation invocation{.answer = line.answer, .command = line.command};
  if (!line.answer.empty()) return invocation;
  warn_of_ignored_flags(line, invocation.warnings);
  warn_of_unknown_variables(environment, invocation.warnings);

  // A merge keeps what is already there, so a value that is overridden is never read.
  GivenValues values = line.values;
  values.merge(read_variables(environment));
  if (const auto config = values.find(find_setting("config")); config != values.end()) {
    const std::filesystem::path path = parse_path(config->second.text);
    if (!path.empty()) values.merge(read_config_file(path));
  }

  Settings& settings = invocation.settings;
  assign(values, line.command, settings);
  settings.models_to_remove = line.models_to_remove;
  if ((line.command == Command::worker || settings.checks_worker) && !values.contains(find_setting("port"))) {
    settings.listen.port = default_worker_port;
  }
  if (line.command == Command::worker) choose_worker_host(settings, values.contains(find_setting("host")));
  if (line.command == Command::chat && !settings.url.empty()) warn_of_server_flags(line, invocation.warnings);
  if (values.contains(find_setting("cluster-key-file"))) warn_of_wordy_key(settings, invocation.warnings);
  warn_of_hostless_origins(settings, invocation.warnings);
  if (settings.cache_dir.empty()) settings.cache_dir = default_cache_dir(environment);
  return invocation;
}

}  // namespace bramble
