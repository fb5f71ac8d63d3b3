// libedit loses its place in a text that is taller than the screen, so a long one is edited as a short label.
#pragma once

#include <cstddef>
#include <map>
#include <string>

namespace bramble {

class FoldedTexts {
 public:
  // A short text stays as it is. A long one becomes its first words and a label for the rest.
  std::wstring fold(const std::wstring& text);
  // A label counts for as long as its number is there, so that a stray Backspace loses nothing.
  std::wstring unfold(const std::wstring& line) const;

 private:
  std::map<std::wstring, std::wstring> texts_;  // by label
};

}  // namespace bramble
