// From a conversation to a prompt, as Hugging Face transformers renders it.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "engine/formats/vocabulary.h"
#include "engine/text/marked_text.h"
#include "engine/text/template_error.h"

namespace bramble {

namespace jinja {
class Template;
}

// Stands for a string that keeps these marks when it is rendered. No parsed JSON can take this form.
nlohmann::ordered_json partly_marked(const MarkedText& text);

// Thread-safe, and cheap to copy. The constructors throw TemplateError if the source cannot be parsed.
class ChatTemplate {
 public:
  ChatTemplate(std::string_view source, std::string bos_text, std::string eos_text);
  // Another template, with the vocabulary's BOS and EOS.
  ChatTemplate(std::string_view source, const Vocabulary& vocabulary);
  // The model's own template; if it has none, one that suits its tokens, with a warning in the log.
  explicit ChatTemplate(const Vocabulary& vocabulary);

  // `messages` is an array, `tools` an array or null, and `variables` an object or null. All their strings
  // come out marked, except the standard role names, from which some templates build control tokens.
  // `variables` cannot replace the other arguments, bos_token or eos_token. Throws TemplateError.
  MarkedText render(const nlohmann::ordered_json& messages, const nlohmann::ordered_json& tools,
                    const nlohmann::ordered_json& variables, bool add_generation_prompt) const;

  const std::string& source() const { return source_; }

 private:
  std::string source_;
  std::string bos_text_;
  std::string eos_text_;
  std::shared_ptr<const jinja::Template> template_;
};

}  // namespace bramble
