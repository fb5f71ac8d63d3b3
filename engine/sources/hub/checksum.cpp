#include "engine/sources/hub/checksum.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>
#include <utility>

#include "engine/io/model_error.h"

namespace bramble::hub {

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Checksum::Checksum(std::string etag, std::optional<uint64_t> size) : etag_(std::move(etag)) {
  const bool git = is_hex(etag_, 40) && size;
  if (!git && !is_hex(etag_, 64)) return;
  context_.reset(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!context_ || EVP_DigestInit_ex(context_.get(), git ? EVP_sha1() : EVP_sha256(), nullptr) != 1) {
    throw ModelError("OpenSSL could not start a checksum");
  }
  if (git) add(fmt::format("blob {}{}", *size, '\0'));
}

void Checksum::add(std::string_view bytes) {
  if (context_) EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

void Checksum::add(const File& file, const std::stop_token& stop) {
  constexpr size_t step = 1 << 20;
  for (uint64_t offset = 0; context_ && offset < file.size(); offset += step) {
    throw_if_stopped(stop);
    add(file.read_up_to(offset, step));
  }
}

bool Checksum::matches() {
  if (!context_) return true;
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_DigestFinal_ex(context_.get(), digest.data(), &size);
  std::string hex;
  for (unsigned i = 0; i < size; ++i) hex += fmt::format("{:02x}", digest[i]);
  return hex == etag_;
}

void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw ModelError("the download was stopped; the same command resumes it");
}

}  // namespace bramble::hub
