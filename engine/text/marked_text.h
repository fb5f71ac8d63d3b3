// Text that remembers which of its bytes came from a request, so that those never become control tokens.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace bramble {

class MarkedText {
 public:
  struct Range {
    size_t begin = 0;
    size_t end = 0;
    bool operator==(const Range&) const = default;
  };

  MarkedText() = default;
  // All of the text is marked, or none of it.
  explicit MarkedText(std::string text, bool marked = false);

  const std::string& text() const { return text_; }
  size_t size() const { return text_.size(); }
  bool empty() const { return text_.empty(); }
  // In order; none is empty, and none touches the next.
  const std::vector<Range>& marks() const { return marks_; }
  // Whether any byte of [begin, end) is marked.
  bool touches_mark(size_t begin, size_t end) const;

  MarkedText slice(size_t begin, size_t end) const;
  void append(std::string_view text, bool marked = false);
  void append(const MarkedText& other) { append(other, 0, other.size()); }
  // Appends bytes [begin, end) of another text, with their marks.
  void append(const MarkedText& other, size_t begin, size_t end);

 private:
  void mark(size_t begin, size_t end);

  std::string text_;
  std::vector<Range> marks_;
};

}  // namespace bramble
