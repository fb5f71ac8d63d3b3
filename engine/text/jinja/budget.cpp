#include "engine/text/jinja/budget.h"

#include <utility>

namespace bramble::jinja {
namespace {

thread_local Budget* current_budget = nullptr;

[[noreturn]] void exceed(const char* what, size_t limit, const char* unit) {
  throw Fault(std::string("the template ") + what + " more than " + std::to_string(limit) + " " + unit,
              TemplateError::Kind::limit);
}

}  // namespace

Budget::Budget(const Limits& limits) : limits_(limits), outer_(std::exchange(current_budget, this)) {}

Budget::~Budget() {
  current_budget = outer_;
}

void spend(size_t steps) {
  Budget* budget = current_budget;
  if (budget == nullptr) return;
  if (steps > budget->limits_.steps - budget->steps_) exceed("takes", budget->limits_.steps, "steps");
  budget->steps_ += steps;
}

void check_text_size(size_t bytes) {
  if (current_budget != nullptr && bytes > current_budget->limits_.text_bytes) {
    exceed("makes a text of", current_budget->limits_.text_bytes, "bytes");
  }
}

Allocation::Allocation(size_t bytes) : budget_(current_budget) {
  grow(bytes);
}

Allocation::~Allocation() {
  if (budget_ != nullptr) budget_->memory_bytes_ -= bytes_;
}

void Allocation::grow(size_t bytes) {
  if (budget_ == nullptr) return;
  if (bytes > budget_->limits_.memory_bytes - budget_->memory_bytes_) {
    exceed("needs", budget_->limits_.memory_bytes, "bytes of memory");
  }
  spend_on_bytes(bytes);
  budget_->memory_bytes_ += bytes;
  bytes_ += bytes;
}

}  // namespace bramble::jinja
