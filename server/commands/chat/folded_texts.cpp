#include "server/commands/chat/folded_texts.h"

#include <algorithm>

namespace bramble {

std::wstring FoldedTexts::fold(const std::wstring& text) {
  constexpr size_t usual_columns = 80;
  constexpr size_t most_rows = 12;
  constexpr size_t first_letters = 40;
  const auto breaks = static_cast<size_t>(std::ranges::count(text, '\n'));
  if (breaks + text.size() / usual_columns < most_rows) return text;
  const size_t shown = std::min(text.find('\n'), first_letters);
  const std::wstring label = L"[#" + std::to_wstring(texts_.size() + 1) + L": " +
                             std::to_wstring(text.size() - shown) + L" more characters]";
  texts_[label] = text.substr(shown);
  return text.substr(0, shown) + label;
}

std::wstring FoldedTexts::unfold(const std::wstring& line) const {
  std::wstring text;
  for (size_t i = 0; i < line.size();) {
    const std::wstring_view rest = std::wstring_view(line).substr(i);
    const auto found = std::ranges::find_if(texts_, [&](const auto& entry) {
      return rest.starts_with(std::wstring_view(entry.first).substr(0, entry.first.find(':') + 1));
    });
    if (found == texts_.end()) {
      text += line[i++];
    } else {
      text += found->second;
      i += std::ranges::mismatch(rest, found->first).in1 - rest.begin();
    }
  }
  return text;
}

}  // namespace bramble
