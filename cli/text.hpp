// Makes users' text safe to put in the files that the command writes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tilewright::cli {

// `text` as the content of an XML element or attribute. Control characters and bytes that are not
// UTF-8, either of which would make the whole document unreadable, become '?'.
inline std::string escape_xml(std::string_view text) {
  const auto byte = [&](size_t i) { return i < text.size() ? uint8_t(text[i]) : 0U; };
  std::string escaped;
  for (size_t i = 0; i < text.size();) {
    const unsigned lead = byte(i);
    const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : lead >= 0xC0 ? 2 : 1;
    unsigned code = length == 1 ? lead : lead & (0xFFU >> length);
    size_t read = 1;
    for (; read < length && byte(i + read) >> 6 == 2; ++read) {
      code = code << 6 | (byte(i + read) & 0x3F);
    }
    constexpr unsigned first[] = {0x20, 0x80, 0x800, 0x10000};
    constexpr unsigned last[] = {0x7E, 0x7FF, 0xFFFD, 0x10FFFF};
    const bool surrogate = code >= 0xD800 && code < 0xE000;
    if (read < length || code < first[length - 1] || code > last[length - 1] || surrogate) {
      escaped += '?';
    } else if (std::string_view("<>&\"'").find(text[i]) != std::string_view::npos) {
      escaped += "&#" + std::to_string(code) + ';';
    } else {
      escaped += text.substr(i, length);
    }
    i += read;
  }
  return escaped;
}

}  // namespace tilewright::cli
