// Text files as editors save them. Both functions throw std::invalid_argument.
#pragma once

#include <string>
#include <string_view>

namespace bramble {

// Drops a byte-order mark and turns CRLF into LF. Its error quotes nothing, since the file may hold a key.
std::string plain_text(std::string_view bytes);

// Text without tags is valid Jinja, but as a chat template it would give every chat the same prompt.
void require_jinja_tags(std::string_view text);
bool has_jinja_tags(std::string_view text);

}  // namespace bramble
