#include "server/settings/nearest.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <utility>

namespace bramble {
namespace {

// As llama.cpp, Ollama and vLLM call them.
constexpr auto other_names = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"c", "max-seq-len"},
    {"context", "max-seq-len"},
    {"context-length", "max-seq-len"},
    {"ctx-size", "max-seq-len"},
    {"max-model-len", "max-seq-len"},
    {"num-ctx", "max-seq-len"},
    {"n", "max-tokens"},
    {"n-predict", "max-tokens"},
    {"num-predict", "max-tokens"},
    {"hf", "model"},
    {"m", "model"},
    {"model-draft", "draft-model"},
    {"p", "prompt"},
    {"rpc", "workers"},
    {"t", "nthreads"},
});

// Insertions, deletions, replacements and swaps of neighbours.
size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= left.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= right.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (left[i - 1] == right[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> nearest(std::string_view typed, const std::vector<std::string>& known) {
  if (known.empty()) return std::nullopt;
  const auto distance = [&](const std::string& name) { return edit_distance(typed, name); };
  const std::string& closest = *std::ranges::min_element(known, {}, distance);
  if (distance(closest) <= std::max<size_t>(1, typed.size() / 3)) return closest;

  // Else one is a part of the other, as with "temp", "queue" or "model-path".
  constexpr size_t shortest_part = 4;
  std::vector<std::string> related;
  for (const std::string& name : known) {
    if (std::min(name.size(), typed.size()) < shortest_part) continue;
    if (name.find(typed) != name.npos || typed.find(name) != typed.npos) related.push_back(name);
  }
  if (related.empty()) return std::nullopt;
  return std::ranges::min(related, {}, distance);
}

std::optional<std::string> nearest_setting(std::string_view typed, const std::vector<std::string>& known) {
  std::string name;
  for (const unsigned char letter : typed) {
    name += letter == '_' ? '-' : static_cast<char>(std::tolower(letter));
  }
  for (const auto& [theirs, ours] : other_names) {
    if (name == theirs) {
      return std::ranges::count(known, ours) > 0 ? std::optional(std::string(ours)) : std::nullopt;
    }
  }
  return nearest(name, known);
}

}  // namespace bramble
