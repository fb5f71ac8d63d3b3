#include "engine/text/marked_text.h"

#include <algorithm>
#include <utility>

namespace bramble {
namespace {

auto first_ending_after(const std::vector<MarkedText::Range>& marks, size_t position) {
  return std::partition_point(marks.begin(), marks.end(),
                              [&](const MarkedText::Range& range) { return range.end <= position; });
}

}  // namespace

MarkedText::MarkedText(std::string text, bool marked) : text_(std::move(text)) {
  if (marked) mark(0, text_.size());
}

bool MarkedText::touches_mark(size_t begin, size_t end) const {
  const auto range = first_ending_after(marks_, begin);
  return begin < end && range != marks_.end() && range->begin < end;
}

MarkedText MarkedText::slice(size_t begin, size_t end) const {
  MarkedText part;
  part.append(*this, begin, end);
  return part;
}

void MarkedText::append(std::string_view text, bool marked) {
  if (marked) mark(size(), size() + text.size());
  text_ += text;
}

void MarkedText::append(const MarkedText& other, size_t begin, size_t end) {
  end = std::min(end, other.size());
  if (begin >= end) return;
  // Appending a text to itself would move the marks while they are read.
  const std::vector<Range> own_marks = &other == this ? marks_ : std::vector<Range>();
  const std::vector<Range>& marks = &other == this ? own_marks : other.marks_;
  for (auto range = first_ending_after(marks, begin); range != marks.end() && range->begin < end; ++range) {
    mark(size() + std::max(range->begin, begin) - begin, size() + std::min(range->end, end) - begin);
  }
  text_.append(other.text_, begin, end - begin);
}

void MarkedText::mark(size_t begin, size_t end) {
  if (begin == end) return;
  if (!marks_.empty() && marks_.back().end == begin) {
    marks_.back().end = end;
  } else {
    marks_.push_back({begin, end});
  }
}

}  // namespace bramble
