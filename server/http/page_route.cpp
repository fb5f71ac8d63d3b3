#include "server/http/page_route.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <string_view>

#include "server/http/page_files.h"
#include "server/http/quote.h"

namespace bramble {
namespace {

// Only the page's own files run or load, and only DOMPurify may turn a string into markup.
constexpr const char* page_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "font-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types dompurify";

const char* page_content_type(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  if (name.ends_with(".woff2")) return "font/woff2";
  return "text/plain; charset=utf-8";
}

void serve_page_file(Call& call, std::string_view name) {
  const auto files = page_files();
  const auto file = std::ranges::find(files, name, &PageFile::name);
  if (file == files.end()) {
    throw HttpError(404, fmt::format("there is no file {}", quote_briefly(call.path())), "unknown_route");
  }
  const std::string tag = fmt::format("\"{:016x}\"", XXH3_64bits(file->bytes.data(), file->bytes.size()));
  call.set_header("ETag", tag);
  call.set_header("Cache-Control", "no-cache");  // or an upgrade could mix old and new modules
  call.set_header("Content-Security-Policy", page_policy);
  call.set_header("Referrer-Policy", "same-origin");
  // The header may be a list, and a proxy that compresses puts W/ before the tag.
  if (call.header("If-None-Match").find(tag) != std::string::npos) {
    call.answer_not_modified();
  } else {
    call.answer(std::string(file->bytes), page_content_type(name));
  }
}

}  // namespace

void serve_page(Call& call, std::string_view greeting) {
  call.log_only_when_debugging();
  call.set_header("X-Content-Type-Options", "nosniff");
  if (call.path() != "/") {
    serve_page_file(call, std::string_view(call.path()).substr(page_path.size()));
    return;
  }
  call.set_header("Vary", "Accept");
  if (call.header("Accept").find("text/html") != std::string::npos) {
    serve_page_file(call, "index.html");
    return;
  }
  call.answer(std::string(greeting), "text/plain; charset=utf-8");
}

}  // namespace bramble
