// A run of a sequence's positions, in a form that no plan affects.
#pragma once

#include <cstddef>
#include <vector>

#include "engine/model/plan.h"

namespace bramble {

struct SavedState {
  Range positions;
  std::vector<std::vector<std::vector<std::byte>>> heads;  // [layer that has state][head]

  bool operator==(const SavedState&) const = default;
};

}  // namespace bramble
