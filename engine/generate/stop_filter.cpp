#include "engine/generate/stop_filter.h"

#include <algorithm>
#include <string_view>
#include <utility>

namespace bramble {

bool StopFilter::push(ReplyToken step) {
  text_ += step.text.content;
  held_.push_back(std::move(step));
  const size_t start = find_stop();
  const bool found = start != std::string::npos;
  if (found) truncate(start);
  undecided_ = found ? 0 : partial_stop_size();
  return found;
}

std::optional<ReplyToken> StopFilter::pop() {
  if (held_.empty() || held_.front().text.content.size() > text_.size() - undecided_) return std::nullopt;
  ReplyToken step = std::move(held_.front());
  held_.pop_front();
  text_.erase(0, step.text.content.size());
  return step;
}

size_t StopFilter::find_stop() {
  std::pair first{std::string::npos, std::string::npos};  // end, start
  for (const std::string& stop : stops_) {
    const size_t start = text_.find(stop);
    if (start == std::string::npos || first < std::pair{start + stop.size(), start}) continue;
    first = {start + stop.size(), start};
    found_ = stop;
  }
  return first.second;
}

size_t StopFilter::partial_stop_size() const {
  size_t longest = 0;
  for (const std::string_view stop : stops_) {
    for (size_t size = std::min(stop.size(), text_.size()); size > longest; --size) {
      if (text_.ends_with(stop.substr(0, size))) longest = size;
    }
  }
  return longest;
}

void StopFilter::truncate(size_t size) {
  for (size_t excess = text_.size() - size; !held_.empty(); held_.pop_back()) {
    ReplyText& last = held_.back().text;
    const size_t dropped = std::min(excess, last.content.size());
    last.content.resize(last.content.size() - dropped);
    last.calls.clear();
    excess -= dropped;
    if (!last.empty()) break;
  }
  text_.resize(size);
}

}  // namespace bramble
