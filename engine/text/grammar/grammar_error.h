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
  static constexpr size_t max_steps = 30'000'000;

  // A step is about as much as copying or comparing one small value.
  void spend(size_t steps) {
    if (spent_ + steps > limit_) throw GrammarError("the schema is too large or too complex");
    spent_ += steps;
  }
  size_t spent() const { return spent_; }
  void set_limit(size_t steps) { limit_ = steps; }

 private:
  size_t spent_ = 0;
  size_t limit_ = max_steps;
};

}  // namespace bramble
