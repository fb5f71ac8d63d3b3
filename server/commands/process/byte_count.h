// Sizes of files, as people read them.
#pragma once

#include <fmt/format.h>

#include <string>

namespace bramble {

inline std::string byte_count(double bytes) {
  if (bytes >= 1e9) return fmt::format("{:.2f} GB", bytes / 1e9);
  if (bytes >= 1e6) return fmt::format("{:.1f} MB", bytes / 1e6);
  return fmt::format("{:.1f} kB", bytes / 1e3);
}

}  // namespace bramble
