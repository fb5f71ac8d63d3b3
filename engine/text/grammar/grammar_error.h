// Why a grammar cannot be made.
#pragma once

#include <cstddef>
#include <stdexcept>

namespace bramble {

class GrammarError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// One part cannot be enforced, though the rest might be. The text reads on from that part's name.
class Unenforceable : public GrammarError {
 public:
  using GrammarError::GrammarError;
};

// Counts the work of making one grammar, since a short schema can ask for an exponential amount.
class Effort {
 public:
  // A step is about as much as copying or comparing one small value.
  void spend(size_t steps) {
    spent_ += steps;
    if (spent_ > max_steps) throw GrammarError("the schema is too large or too complex");
  }

 private:
  static constexpr size_t max_steps = 30'000'000;
  size_t spent_ = 0;
};

}  // namespace bramble
