// Guesses a text's next token from an earlier place that ends as the text does.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "engine/formats/vocabulary.h"

namespace bramble {

constexpr size_t max_match_length = 24;

struct TextPlace {
  size_t text = 0;
  size_t offset = 0;
};

struct Match {
  Token next = 0;
  TextPlace place;            // of `next`
  size_t length = 0;          // of the common ending, up to max_match_length
  bool resumes = false;       // it lies just after `copied_to`, as when copying goes on after an edit
  bool is_contested = false;  // as long a match has another next token
};

// Continues the first of `texts` from any of them. A scan needs no index, and takes under a thousandth of the
// time in which the model attends to as many tokens.
std::optional<Match> find_match(std::span<const std::span<const Token>> texts,
                                std::optional<TextPlace> copied_to);

}  // namespace bramble
