// What a file's bytes turn out to be, once a browser, git or an editor has saved them.
#pragma once

#include <string>
#include <string_view>

namespace bramble {

// What a download left in place of the file, with the remedy, such as "a Git LFS pointer; run ...". Empty if
// `head`, the start of the file, looks like no such thing.
std::string_view failed_download(std::string_view head);

// Drops a byte-order mark and turns CRLF into LF. Throws std::invalid_argument for UTF-16 or binary data.
std::string plain_text(std::string_view bytes);

}  // namespace bramble
