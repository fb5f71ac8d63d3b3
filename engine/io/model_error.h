#pragma once

#include <stdexcept>

namespace bramble {

// A model that cannot be found, read or run. The message names the file, the cause and the remedy.
class ModelError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace bramble
