#include "proxy/tenants.hpp"

#include <fmt/format.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <random>

#include "core/base/secrets.hpp"
#include "core/base/text.hpp"
#include "platform/host.hpp"
#include "store/profile.hpp"

namespace truewatt {
namespace {

constexpr std::array kKeyHeaders{"authorization", "x-api-key", "api-key"};

}  // namespace

TenantNames::TenantNames(std::string header, const std::function<void(const std::string&)>& say)
    : header_(std::move(header)) {
  std::random_device random;
  const std::string fresh = fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
  const std::filesystem::path path = state_folder() / "tenant-salt";
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (file.get() >= 0 && ::write(file.get(), fresh.data(), fresh.size()) < std::ssize(fresh)) ::unlink(path.c_str());
  salt_ = text_in(path);
  if (salt_.size() >= fresh.size()) return;
  salt_ = fresh;
  say("no salt can be kept in " + printable(path.string()) +
      ", so tenants that are named by their keys get new names at each start");
}

std::string TenantNames::hashed(std::string_view credentials) const {
  if (lower(credentials.substr(0, 7)) == "bearer ") credentials = trim(credentials.substr(7));
  const boost::uuids::uuid hash =
      boost::uuids::name_generator_sha1(boost::uuids::uuid{})(salt_ + std::string(credentials));
  return fmt::format("key-{:02x}", fmt::join(hash.begin(), hash.begin() + 6, ""));
}

std::string TenantNames::of(const std::function<std::string_view(const std::string&)>& value_of) const {
  constexpr std::size_t kLongestName = 128;
  if (const std::string_view named = header_.empty() ? "" : value_of(header_); !named.empty()) {
    const bool is_key = std::ranges::any_of(
        kKeyHeaders, [&](const char* key) { return !value_of(key).empty() && hashed(value_of(key)) == hashed(named); });
    if (is_key || names_secret(header_) || lower(header_) == "cookie") return hashed(named);
    // Two long names that start alike stay two tenants.
    return named.size() <= kLongestName ? as_utf8(named) : shortened(named, kLongestName / 2) + hashed(named).substr(3);
  }
  for (const char* key : kKeyHeaders) {
    if (!value_of(key).empty()) return hashed(value_of(key));
  }
  return "";
}

}  // namespace truewatt
