#pragma once

#include <stdexcept>

namespace bramble {

// A model that cannot be found, read or run. The message names the file, the cause and the remedy.
class ModelError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An open file did not give its bytes: the disk failed, or the file has changed. That may pass.
class ReadError : public ModelError {
 public:
  using ModelError::ModelError;
};

}  // namespace bramble
