// Page-aligned, zeroed memory that becomes resident only where it is touched.
#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>

namespace bramble {

class OutOfMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Pages {
 public:
  // Huge pages spare the TLB when streaming weights, but become resident 2 MiB or more at a time.
  enum class Size { normal, huge };

  Pages() = default;
  // Throws OutOfMemory, naming the amount, if the system refuses.
  explicit Pages(size_t bytes, Size size = Size::normal);

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }

  size_t size() const { return memory_.get_deleter().bytes; }

  Pages copy() const;
  // Takes the bytes of another, into its own memory if that has the size.
  void assign(const Pages& other);

  // Gives back the pages that lie wholly between two addresses within. They read as zero again.
  static void release(void* begin, void* end);

 private:
  struct Unmap {
    size_t bytes;
    void operator()(void* memory) const;
  };
  std::unique_ptr<void, Unmap> memory_{nullptr, Unmap{0}};
};

}  // namespace bramble
