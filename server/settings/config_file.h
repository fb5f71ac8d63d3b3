#pragma once

#include <filesystem>

#include "server/settings/table.h"

namespace bramble {

// The values in a TOML file, for any command. Throws UsageError, naming the file and the line.
GivenValues read_config_file(const std::filesystem::path& path);

}  // namespace bramble
