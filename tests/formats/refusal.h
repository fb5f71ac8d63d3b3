#pragma once

#include <doctest/doctest.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace bramble {

// Checks that `parse` refuses its input with a message that contains `words`.
template <class Parse>
void check_refusal(const Parse& parse, std::string_view words) {
  std::string message = "no refusal";
  try {
    parse();
  } catch (const std::invalid_argument& error) {
    message = error.what();
  }
  CHECK_MESSAGE(message.find(words) != std::string::npos, message);
}

// Damages each byte of a valid input in turn. Anything but a result or a refusal fails the test, and the
// sanitizers watch the rest. Returns the number of refusals.
template <class Parse>
int count_refusals_of_damage(const std::string& valid, const Parse& parse) {
  int refusals = 0;
  for (size_t i = 0; i < valid.size(); ++i) {
    for (const char wrong : {'\x00', '\x7F', '\xFF'}) {
      std::string damaged = valid;
      damaged[i] = wrong;
      try {
        parse(damaged);
      } catch (const std::invalid_argument&) {
        ++refusals;
      }
    }
  }
  return refusals;
}

}  // namespace bramble
