#pragma once

#include <bit>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <boost/preprocessor/repetition/repeat_from_to.hpp>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>
#include "core/results/result.hpp"

// Plain data as bytes, exact to the last bit. The compiler finds a struct's members, so one that is added to a result
// cannot be left out of a node's summary.
namespace truewatt::packing {

static_assert(std::endian::native == std::endian::little);

struct AnyMember {
  template <typename T>
  operator T() const;
};

template <typename T, typename... Members>
constexpr std::size_t count_members() {
  if constexpr (requires { T{Members{}..., AnyMember{}}; }) {
    return count_members<T, Members..., AnyMember>();
  } else {
    return sizeof...(Members);
  }
}

#define TRUEWATT_MEMBERS_OF(unused, count, also_unused)                   \
  template <typename T>                                                   \
  auto members_of(T& whole, std::integral_constant<std::size_t, count>) { \
    auto& [BOOST_PP_ENUM_PARAMS(count, member)] = whole;                  \
    return std::tie(BOOST_PP_ENUM_PARAMS(count, member));                 \
  }
BOOST_PP_REPEAT_FROM_TO(1, 48, TRUEWATT_MEMBERS_OF, )
#undef TRUEWATT_MEMBERS_OF

template <typename T>
concept PlainStruct = std::is_aggregate_v<T>;
template <typename T>
concept WholeNumber = std::is_integral_v<T> || std::is_enum_v<T>;

template <typename T, typename Visit>
void each_member(T& whole, Visit& visit) {
  std::apply([&](auto&... member) { (visit(member), ...); },
             members_of(whole, std::integral_constant<std::size_t, count_members<std::remove_const_t<T>>()>{}));
}

class Packer {
 public:
  std::string bytes;

  void operator()(double value) { put(value); }
  void operator()(WholeNumber auto value) { put(static_cast<std::int64_t>(value)); }
  void operator()(const std::string& text) {
    (*this)(text.size());
    bytes += text;
  }
  template <typename T>
  void operator()(const std::optional<T>& value) {
    (*this)(value.has_value());
    if (value) (*this)(*value);
  }
  template <typename T>
  void operator()(const std::vector<T>& items) {
    (*this)(items.size());
    for (const T& item : items) (*this)(item);
  }
  template <typename Key, typename Value>
  void operator()(const std::map<Key, Value>& items) {
    (*this)(items.size());
    for (const auto& [key, value] : items) {
      (*this)(key);
      (*this)(value);
    }
  }
  void operator()(const PlainStruct auto& whole) { each_member(whole, *this); }
  void operator()(const ErrorBudget& budget) {
    (*this)(budget.sums());
    (*this)(budget.terms());
  }
  // A job's recordings have no requests, and their times are in UTC.
  void operator()(const std::optional<Bill>& /*none*/) {}
  void operator()(const TimeZone& /*utc*/) {}

 private:
  void put(auto value) { bytes.append(reinterpret_cast<const char*>(&value), sizeof value); }
};

/// Throws std::out_of_range for bytes that no Packer gave for this type.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : bytes_(bytes) {}
  void finish() const { require(bytes_.empty()); }

  void operator()(double& value) { value = take<double>(); }
  template <WholeNumber T>
  void operator()(T& value) {
    value = static_cast<T>(take<std::int64_t>());
    if constexpr (requires { Names<T>::kAll; }) std::ignore = name_of(value);
  }
  void operator()(std::string& text) {
    const std::size_t size = take_count(1);
    text = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
  }
  template <typename T>
  void operator()(std::optional<T>& value) {
    if (take<std::int64_t>() != 0) (*this)(value.emplace(T{}));
  }
  template <typename T>
  void operator()(std::vector<T>& items) {
    items.resize(take_count(sizeof(std::int64_t)));
    for (T& item : items) (*this)(item);
  }
  template <typename Key, typename Value>
  void operator()(std::map<Key, Value>& items) {
    for (std::size_t left = take_count(sizeof(std::int64_t)); left > 0; --left) {
      Key key{};
      (*this)(key);
      (*this)(items[key]);
    }
  }
  void operator()(PlainStruct auto& whole) { each_member(whole, *this); }
  void operator()(ErrorBudget& budget) {
    ErrorSums sums;
    std::vector<ErrorBudget::Term> terms;
    (*this)(sums);
    (*this)(terms);
    for (const ErrorBudget::Term& term : terms) std::ignore = info_of(term.source);
    budget = {sums, std::move(terms)};
  }
  void operator()(std::optional<Bill>& /*none*/) {}
  void operator()(TimeZone& /*utc*/) {}

 private:
  static void require(bool holds) {
    if (!holds) throw std::out_of_range("packed bytes");
  }
  template <typename T>
  T take() {
    T value{};
    require(bytes_.size() >= sizeof value);
    std::memcpy(&value, bytes_.data(), sizeof value);
    bytes_.remove_prefix(sizeof value);
    return value;
  }
  std::size_t take_count(std::size_t least_bytes_each) {
    const auto count = take<std::uint64_t>();
    require(count <= bytes_.size() / least_bytes_each);
    return count;
  }

  std::string_view bytes_;
};

}  // namespace truewatt::packing
