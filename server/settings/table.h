// Each setting is declared once; its flag, variable, config key and help all follow from that entry.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "server/settings/command.h"

namespace bramble {

struct Settings;

// Whose command line has the flag. distributed-llama takes all of its flags in all of its modes.
enum class Origin { bramble, both, distributed_llama };

struct Setting {
  std::string_view name;        // "max-seq-len"
  std::string_view value_name;  // empty for a switch; ends in "..." for a list
  CommandSet commands;          // that use it
  Origin origin;
  std::string_view help;
  // Throws std::invalid_argument, saying what it expected. A list arrives joined by commas.
  void (*assign)(Settings& settings, const std::string& text);

  bool is_switch() const { return value_name.empty(); }
  bool is_list() const { return value_name.ends_with("..."); }
  bool has_help() const { return !help.empty(); }
  // Such a setting has no variable or key. As one of those, "worker" would hide a slip for "workers".
  bool is_flag_only() const { return origin == Origin::distributed_llama || name == "worker"; }
  // Whether the command takes the flag, if only to ignore it.
  bool accepted_by(Command command) const;

  std::string flag() const;      // "--max-seq-len"
  std::string variable() const;  // "BRAMBLE_MAX_SEQ_LEN"
};

std::span<const Setting> setting_table();

// Null if there is none.
const Setting* find_setting(std::string_view name);

// A value as the user gave it.
struct GivenValue {
  std::string text;
  std::string source;  // "--port", "BRAMBLE_PORT" or "root.toml, line 3: port"
};

// In the order of the table.
using GivenValues = std::map<const Setting*, GivenValue>;

}  // namespace bramble
