// The `loop` variable.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/text/jinja/value.h"

namespace bramble::jinja {

class Loop final : public Object, public std::enable_shared_from_this<Loop> {
 public:
  using Recursion = std::function<Value(const Value& items)>;

  // `items` is a list; `level` counts recursive calls from 0; `recursion` is empty unless the loop has it.
  Loop(Value items, size_t level, Recursion recursion);

  void move_to(size_t index) { index_ = index; }

  std::string_view type_name() const override { return "loop"; }
  std::optional<Value> attribute(std::string_view name) override;
  Value call(const Arguments& arguments) override;
  size_t depth() const override { return items_.depth(); }

 private:
  Value cycle(const Arguments& arguments) const;
  Value changed(const Arguments& arguments);

  Value items_;
  size_t level_;
  Recursion recursion_;
  size_t index_ = 0;
  Value last_seen_;  // as text, so that a loop can never hold itself
};

}  // namespace bramble::jinja
