// One target for each parser. A target returns whether the input was accepted. It lets no exception escape
// but those that the program would not catch either, so a crash is a bug.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace bramble::fuzz {

bool gguf(std::string_view input);
bool safetensors(std::string_view input);
bool dllama(std::string_view input);
bool llamafile(std::string_view input);
bool manifest(std::string_view input);
bool tokenizer(std::string_view input);
bool jinja(std::string_view input);
bool schema(std::string_view input);
bool reply(std::string_view input);
bool request(std::string_view input);
bool protocol(std::string_view input);
bool caches(std::string_view input);

// Removes what comes before the first NUL, and returns it.
inline std::string_view take_part(std::string_view& input) {
  const std::string_view part = input.substr(0, input.find('\0'));
  input.remove_prefix(std::min(input.size(), part.size() + 1));
  return part;
}

inline std::string_view take_bytes(std::string_view& input, size_t most) {
  const std::string_view bytes = input.substr(0, most);
  input.remove_prefix(bytes.size());
  return bytes;
}

inline unsigned take_byte(std::string_view& input) {
  if (input.empty()) return 0;
  const auto byte = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  return byte;
}

inline void expect(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "it is not true that %s\n", claim);
  std::abort();
}

}  // namespace bramble::fuzz
