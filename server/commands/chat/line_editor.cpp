#include "server/commands/chat/line_editor.h"

#include <histedit.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <utility>

#include "engine/text/utf8.h"
#include "server/commands/chat/folded_texts.h"
#include "server/commands/chat/input_history.h"
#include "server/commands/chat/keyboard.h"
#include "server/commands/process/console.h"
#include "server/commands/process/terminal.h"

namespace bramble {
namespace {

std::wstring widen(std::string_view text) {
  std::wstring wide;
  for (size_t offset = 0; offset < text.size();) {
    const Utf8Character character = read_utf8(text, offset);
    wide += static_cast<wchar_t>(character.code);
    offset += character.size;
  }
  return wide;
}

std::string narrow(std::wstring_view wide) {
  std::string text;
  for (const wchar_t letter : wide) append_utf8(text, static_cast<char32_t>(letter));
  return text;
}

std::wstring without_trailing_space(std::wstring text) {
  text.erase(text.find_last_not_of(L" \t\r\n") + 1);
  return text;
}

}  // namespace

// Models speak UTF-8, and a container or an SSH session often has no locale that says so.
class Utf8Locale {
 public:
  Utf8Locale() = default;
  Utf8Locale(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    uselocale(earlier_);
    if (locale_ != nullptr) freelocale(locale_);
  }

 private:
  locale_t locale_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t earlier_ = uselocale(locale_);
};

class LineEditor::Impl {
 public:
  Impl(const std::filesystem::path& history_file, std::stop_token stop)
      : saved_(history_file), stop_(std::move(stop)) {
    if (!editor_ || !entries_) throw std::runtime_error("the line editor could not be started");
    HistEventW event{};
    history_w(entries_.get(), &event, H_SETSIZE, static_cast<int>(max_history_entries));
    history_w(entries_.get(), &event, H_SETUNIQUE, 1);
    for (const std::string& entry : saved_.load()) remember(folded_.fold(widen(entry)));

    set(EL_CLIENTDATA, this);
    set(EL_PROMPT, +[](EditLine*) { return L"> "; });
    set(EL_GETCFN, &Impl::next_key);
    set(EL_HIST, history_w, entries_.get());
    set(EL_EDITOR, L"emacs");
    // Ctrl-C and Ctrl-Z come as keys, and Enter as itself.
    set(EL_SETTY, L"-d", L"-isig", L"-icrnl", L"-inlcr", nullptr);
    bind_usual_keys();
    el_source(editor_.get(), nullptr);
    bind_own_keys();
  }

  Impl(const Impl&) = delete;
  ~Impl() { mark_pastes(false); }

  std::optional<std::string> read() {
    is_abandoned_ = false;
    mark_pastes(true);  // each time, as a shell turns it off when the chat is suspended
    int count = 0;
    set_prompt_open(true);
    const wchar_t* line = el_wgets(editor_.get(), &count);
    set_prompt_open(false);
    std::fflush(screen_);
    if (line == nullptr || has_ended_) {
      std::fputc('\n', screen_);
      return std::nullopt;
    }
    const std::wstring text = without_trailing_space(line);
    if (is_abandoned_ && text.empty()) print_aside("Ctrl-D or /quit ends the chat.\n", Tone::dim);
    if (is_abandoned_ || text.empty()) return "";
    std::string message = narrow(without_trailing_space(folded_.unfold(text)));
    if (remember(text)) saved_.append(message);
    return message;
  }

 private:
  template <class... Arguments>
  void set(int option, Arguments... arguments) {
    el_wset(editor_.get(), option, arguments...);
  }

  static Impl& of(EditLine* editor) {
    void* self = nullptr;
    el_wget(editor, EL_CLIENTDATA, &self);
    return *static_cast<Impl*>(self);
  }

  // False if it repeats the entry before it.
  bool remember(const std::wstring& text) {
    HistEventW event{};
    return history_w(entries_.get(), &event, H_ENTER, text.c_str()) > 0;
  }

  // The terminal then puts marks around a paste, so that its newlines do not send it.
  void mark_pastes(bool on) {
    if (can_redraw(fileno(screen_))) std::fputs(on ? "\x1b[?2004h" : "\x1b[?2004l", screen_);
    std::fflush(screen_);
  }

  static int next_key(EditLine* editor, wchar_t* key) {
    Impl& self = of(editor);
    const std::optional<char32_t> code = read_key(self.stop_, [&] {
      if (!set_prompt_open(true)) self.set(EL_REFRESH);
    });
    if (const size_t now = terminal_columns(STDIN_FILENO); std::exchange(self.columns_, now) != now) {
      el_resize(editor);
    }
    self.has_ended_ = !code;
    *key = static_cast<wchar_t>(code.value_or(0));
    return code ? 1 : 0;
  }

  void bind(std::initializer_list<const wchar_t*> keys, const wchar_t* action) {
    for (const wchar_t* key : keys) set(EL_BIND, key, action, nullptr);
  }

  template <unsigned char (Impl::*Action)()>
  void define(std::initializer_list<const wchar_t*> keys, const wchar_t* name) {
    set(EL_ADDFN, name, name, +[](EditLine* editor, wint_t) { return (of(editor).*Action)(); });
    bind(keys, name);
  }

  // As in a shell. ~/.editrc may change these.
  void bind_usual_keys() {
    bind({L"^R"}, L"em-inc-search-prev");
    bind({L"^W"}, L"ed-delete-prev-word");
    bind({L"\\e[3~"}, L"ed-delete-next-char");
    bind({L"\\e[1~", L"\\e[7~"}, L"ed-move-to-beg");
    bind({L"\\e[4~", L"\\e[8~"}, L"ed-move-to-end");
    bind({L"\\e[1;5D", L"\\e[1;3D"}, L"ed-prev-word");
    bind({L"\\e[1;5C", L"\\e[1;3C"}, L"em-next-word");
  }

  // libedit lets an action of ours call one of its own only by pushing that one's key.
  void bind_own_keys() {
    bind({L"^J"}, L"ed-newline");
    bind({L"^P"}, L"ed-prev-history");
    bind({L"^N"}, L"ed-next-history");
    define<&Impl::enter>({L"^M"}, L"bramble-enter");
    define<&Impl::break_line>({L"\\e^M", L"\\e^J"}, L"bramble-break-line");
    define<&Impl::paste>({L"\\e[200~"}, L"bramble-paste");
    define<&Impl::abandon>({L"^C"}, L"bramble-abandon");
    define<&Impl::suspend>({L"^Z"}, L"bramble-suspend");
    define<&Impl::move_up>({L"\\e[A", L"\\eOA"}, L"bramble-up");
    define<&Impl::move_down>({L"\\e[B", L"\\eOB"}, L"bramble-down");
  }

  std::wstring_view before_cursor() const {
    const LineInfoW* line = el_wline(editor_.get());
    return {line->buffer, line->cursor};
  }

  std::wstring_view after_cursor() const {
    const LineInfoW* line = el_wline(editor_.get());
    return {line->cursor, line->lastchar};
  }

  unsigned char press(const wchar_t* key) {
    el_wpush(editor_.get(), key);
    return CC_NORM;
  }

  unsigned char insert(const std::wstring& text) {
    el_winsertstr(editor_.get(), text.c_str());
    return CC_REFRESH;
  }

  unsigned char enter() {
    if (!before_cursor().ends_with('\\') || !after_cursor().empty()) return press(L"\n");
    el_deletestr(editor_.get(), 1);
    return break_line();
  }

  unsigned char break_line() { return insert(L"\n"); }
  unsigned char paste() { return insert(folded_.fold(read_paste(stop_))); }

  unsigned char abandon() {
    is_abandoned_ = true;
    return press(L"\n");
  }

  unsigned char suspend() {
    mark_pastes(false);
    set(EL_PREP_TERM, 0);
    kill(0, SIGTSTP);
    set(EL_PREP_TERM, 1);
    mark_pastes(true);
    set(EL_REFRESH);
    return CC_NORM;
  }

  // The arrows move within a message of several lines, and from its edge into the history.
  unsigned char move_up() {
    const std::wstring_view before = before_cursor();
    const size_t end = before.rfind('\n');
    if (end == std::wstring_view::npos) return press(L"\x10");
    const size_t start = before.substr(0, end).rfind('\n') + 1;
    const size_t column = before.size() - end - 1;
    el_cursor(editor_.get(), -static_cast<int>(before.size() - std::min(start + column, end)));
    return CC_CURSOR;
  }

  unsigned char move_down() {
    const std::wstring_view after = after_cursor();
    const size_t start = after.find('\n') + 1;
    if (start == 0) return press(L"\x0e");
    const size_t column = before_cursor().size() - (before_cursor().rfind('\n') + 1);
    el_cursor(editor_.get(),
              static_cast<int>(std::min({start + column, after.find('\n', start), after.size()})));
    return CC_CURSOR;
  }

  Utf8Locale locale_;
  InputHistory saved_;
  FoldedTexts folded_;
  std::stop_token stop_;
  // stdout may be a file that collects the replies.
  std::FILE* screen_ = isatty(STDOUT_FILENO) != 0 ? stdout : stderr;
  std::unique_ptr<HistoryW, decltype(&history_wend)> entries_{history_winit(), history_wend};
  std::unique_ptr<EditLine, decltype(&el_end)> editor_{el_init("bramble", stdin, screen_, stderr), el_end};
  size_t columns_ = terminal_columns(STDIN_FILENO);
  bool is_abandoned_ = false;
  bool has_ended_ = false;
};

LineEditor::LineEditor(const std::filesystem::path& history_file, std::stop_token stop)
    : impl_(std::make_unique<Impl>(history_file, std::move(stop))) {}

LineEditor::~LineEditor() = default;

std::optional<std::string> LineEditor::read() {
  return impl_->read();
}

}  // namespace bramble
