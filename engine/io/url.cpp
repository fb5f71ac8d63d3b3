#include "engine/io/url.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <memory>

#include "engine/io/letter_case.h"

namespace bramble {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
  const CurlText owner(text, curl_free);
  return text == nullptr ? "" : lower_case(text);
}

}  // namespace

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  return fmt::format("{}://{}:{}", url_part(parsed.get(), CURLUPART_SCHEME),
                     url_part(parsed.get(), CURLUPART_HOST), url_part(parsed.get(), CURLUPART_PORT));
}

// libcurl takes a length of 0 for a string that ends in a zero, hence the copies.
std::string percent_encode(std::string_view text) {
  const CurlText encoded(curl_easy_escape(nullptr, std::string(text).c_str(), static_cast<int>(text.size())),
                         curl_free);
  return encoded ? encoded.get() : "";
}

std::string percent_decode(std::string_view text) {
  int size = 0;
  const CurlText decoded(
      curl_easy_unescape(nullptr, std::string(text).c_str(), static_cast<int>(text.size()), &size),
      curl_free);
  return decoded ? std::string(decoded.get(), size) : "";
}

}  // namespace bramble
