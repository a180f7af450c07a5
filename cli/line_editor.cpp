#include "line_editor.h"

#ifdef NYBBLE_LIBEDIT

#include <histedit.h>
#include <unistd.h>

#include <clocale>
#include <cstdio>
#include <cwchar>
#include <iostream>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "nybble/error.h"

namespace nybble::cli {
namespace {

// NOLINTBEGIN(cppcoreguidelines-pro-type-vararg): libedit has no other interface.
class Libedit final : public LineEditor {
 public:
  // In the "C" locale, libedit would drop all but ASCII.
  Libedit(StandardInput& input, locale_t utf8)
      : input_(&input),
        locale_(utf8),
        previous_locale_(uselocale(utf8)),
        history_(history_init()),
        editor_(el_init("nybble", stdin, stderr, stderr)) {
    HistEvent event{};
    history(history_, &event, H_SETSIZE, 1000);
    history(history_, &event, H_SETUNIQUE, 1);
    el_set(editor_, EL_CLIENTDATA, this);
    el_set(editor_, EL_EDITOR, "emacs");
    el_set(editor_, EL_HIST, history, history_);
    el_set(editor_, EL_PROMPT, +[](EditLine* editor) { return of(editor).prompt_.data(); });
    el_wset(editor_, EL_GETCFN, read_character);
    el_wset(editor_, EL_ADDFN, L"paste", L"Insert pasted text", paste);
    el_set(editor_, EL_BIND, "\033[200~", "paste", nullptr);
    el_set(editor_, EL_BIND, "\033[3~", "ed-delete-next-char", nullptr);
    el_set(editor_, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
    el_set(editor_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  }

  ~Libedit() override {
    el_end(editor_);
    history_end(history_);
    uselocale(previous_locale_);
    freelocale(locale_);
  }

  std::optional<std::string> read(const std::string& prompt) override {
    prompt_ = prompt;
    el_resize(editor_);
    // libedit would show the prompt first, and lose a Ctrl-D that came right after it.
    el_set(editor_, EL_PREP_TERM, 1);
    std::cerr << "\033[?2004h";  // Asks the terminal to mark what is pasted.
    int count = 0;
    const char* line = el_gets(editor_, &count);
    std::cerr << "\033[?2004l";
    if (line == nullptr) return std::nullopt;
    std::string text = line;
    if (text.ends_with('\n')) text.pop_back();
    HistEvent event{};
    if (!text.empty()) history(history_, &event, H_ENTER, text.c_str());
    return text;
  }

 private:
  static Libedit& of(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return *static_cast<Libedit*>(self);
  }

  // Gives 1, or 0 at the end of input.
  static int read_character(EditLine* editor, wchar_t* out) noexcept {
    std::mbstate_t state{};
    try {
      while (const std::optional<char> byte = of(editor).input_->byte()) {
        const std::size_t used = std::mbrtowc(out, &*byte, 1, &state);
        if (used == static_cast<std::size_t>(-2)) continue;
        if (used == static_cast<std::size_t>(-1)) *out = L'\uFFFD';
        return 1;
      }
    } catch (const IoError&) {
      return -1;  // The terminal has hung up.
    }
    return 0;
  }

  // Takes pasted text as it is, so that its line ends do not send it.
  static unsigned char paste(EditLine* editor, wint_t /*key*/) {
    constexpr std::wstring_view kEnd = L"\033[201~";
    std::wstring text;
    for (wchar_t last = 0, next = 0; !text.ends_with(kEnd); last = next) {
      if (read_character(editor, &next) != 1) return CC_EOF;
      if (next != L'\n' || last != L'\r') text += next == L'\r' ? L'\n' : next;
    }
    text.resize(text.size() - kEnd.size());
    el_winsertstr(editor, text.c_str());
    return CC_REFRESH;
  }

  StandardInput* input_;
  locale_t locale_;
  locale_t previous_locale_;
  History* history_;
  EditLine* editor_;
  std::string prompt_;
};
// NOLINTEND(cppcoreguidelines-pro-type-vararg)

}  // namespace

std::unique_ptr<LineEditor> LineEditor::open(StandardInput& input) {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDERR_FILENO) == 0) return nullptr;
  for (const char* name : {"C.UTF-8", "en_US.UTF-8"}) {
    if (locale_t utf8 = newlocale(LC_CTYPE_MASK, name, nullptr))
      return std::make_unique<Libedit>(input, utf8);
  }
  return nullptr;
}

}  // namespace nybble::cli

#else

namespace nybble::cli {

std::unique_ptr<LineEditor> LineEditor::open(StandardInput& /*input*/) { return nullptr; }

}  // namespace nybble::cli

#endif
