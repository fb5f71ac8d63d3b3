// What one rendering may use. Templates come with downloaded models, so none may hang or exhaust the server.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

#include "engine/text/template_error.h"

namespace bramble::jinja {

struct Limits {
  size_t steps = 20'000'000;                // one per node evaluated, item visited or 64 bytes handled
  size_t memory_bytes = size_t{128} << 20;  // of the values alive at one time
  size_t text_bytes = size_t{32} << 20;     // of the output, and of any one string
  size_t depth = 600;                       // of nodes under evaluation, macro calls included
};

// A failure that does not yet know its place in the template; the evaluator adds that.
class Fault : public std::runtime_error {
 public:
  explicit Fault(const std::string& message, TemplateError::Kind kind = TemplateError::Kind::evaluation)
      : std::runtime_error(message), kind_(kind) {}
  TemplateError::Kind kind() const { return kind_; }

 private:
  TemplateError::Kind kind_;
};

// While it lives, all work on this thread is charged to it. Values made meanwhile must not outlive it.
class Budget {
 public:
  explicit Budget(const Limits& limits);
  ~Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

 private:
  friend class Allocation;
  friend void spend(size_t steps);
  friend void check_text_size(size_t bytes);

  Limits limits_;
  Budget* outer_;
  size_t steps_ = 0;
  size_t memory_bytes_ = 0;
};

// These throw Fault past a limit.
void spend(size_t steps);
void check_text_size(size_t bytes);
inline void spend_on_bytes(size_t bytes) {
  spend(bytes / 64);
}

// Holds bytes of the budget for as long as it lives.
class Allocation {
 public:
  explicit Allocation(size_t bytes = 0);
  ~Allocation();
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  void grow(size_t bytes);

 private:
  Budget* budget_;
  size_t bytes_ = 0;
};

}  // namespace bramble::jinja
