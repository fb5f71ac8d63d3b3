#include "server/commands/chat/reply_view.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "server/commands/process/console.h"
#include "server/commands/process/progress_meter.h"
#include "server/commands/process/terminal.h"

namespace bramble {

void ReplyView::show_wait(const std::string& text) const {
  if (part_ == Part::none) show_status(text);
}

void ReplyView::on_unavailable(const std::string& reason) {
  const std::string text = "the server is not ready: " + reason;
  if (can_draw_progress()) return show_wait(text);
  if (std::exchange(last_reason_, reason) != reason) log_warning(text);
}

void ReplyView::on_queued(size_t requests_ahead) {
  show_wait(fmt::format("in the queue, behind {} request{}", requests_ahead, requests_ahead == 1 ? "" : "s"));
}

void ReplyView::on_prefill(size_t done, size_t total) {
  const double fraction = static_cast<double>(done) / static_cast<double>(std::max<size_t>(total, 1));
  show_wait(fmt::format("{} reading the prompt: {} of {} tokens", progress_bar(fraction), done, total));
}

void ReplyView::on_reasoning(const std::string& text) {
  open(Part::reasoning);
  write(wrapper_.push(without_controls(text)));
}

// A pipe often ends at a terminal too, so controls are removed wherever the text goes.
void ReplyView::on_content(const std::string& text) {
  open(Part::content);
  content_ += text;
  write(wrapper_.push(without_controls(text)));
}

// Where it cannot be dimmed, words set the reasoning apart.
void ReplyView::open(Part part) {
  if (part == part_) return;
  const bool follows_other = part_ != Part::none;
  close();
  if (follows_other) print_aside("\n");
  if (part == Part::reasoning && !can_style(STDERR_FILENO)) print_aside("[reasoning]\n");
  part_ = part;
  const int descriptor = part == Part::content ? STDOUT_FILENO : STDERR_FILENO;
  wrapper_ = WordWrapper(can_redraw(descriptor) ? terminal_columns(descriptor) : 0);
}

void ReplyView::write(const std::string& text) {
  if (text.empty()) return;
  is_line_open_ = !text.ends_with('\n');
  part_ == Part::content ? print_result(text) : print_aside(text, Tone::dim);
}

// It runs in the destructor too, so a lost stdout is not reported here.
void ReplyView::close() {
  show_status("");
  const std::string rest = wrapper_.finish();
  if (std::exchange(is_line_open_, false) || !rest.empty()) {
    part_ == Part::content ? announce(rest + "\n") : print_aside(rest + "\n", Tone::dim);
  }
  if (part_ == Part::reasoning && !can_style(STDERR_FILENO)) print_aside("[end of reasoning]\n");
  part_ = Part::none;
}

}  // namespace bramble
