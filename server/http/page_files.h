// The chat page's files, which cmake/web.cmake embeds in the program.
#pragma once

#include <span>
#include <string_view>

namespace bramble {

struct PageFile {
  std::string_view name;  // its path within web/, or vendor/NAME for a library
  std::string_view bytes;
};

std::span<const PageFile> page_files();

}  // namespace bramble
