#include "engine/cpu/pages.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace bramble {

Pages::Pages(size_t bytes, Size size) {
  if (bytes == 0) return;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw OutOfMemory(fmt::format("out of memory: the system refused {} MB", bytes / 1'000'000));
  }
  memory_ = {memory, Unmap{bytes}};
  // Only advice: a kernel without transparent huge pages refuses it.
  madvise(memory, bytes, size == Size::huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

Pages Pages::copy() const {
  Pages pages;
  pages.assign(*this);
  return pages;
}

void Pages::assign(const Pages& other) {
  if (size() != other.size()) *this = Pages(other.size());
  std::copy_n(other.data(), size(), data());
}

void Pages::release(void* begin, void* end) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  auto bytes = static_cast<size_t>(static_cast<std::byte*>(end) - static_cast<std::byte*>(begin));
  if (std::align(page, page, begin, bytes) != nullptr) madvise(begin, bytes / page * page, MADV_DONTNEED);
}

void Pages::Unmap::operator()(void* memory) const {
  munmap(memory, bytes);
}

}  // namespace bramble
