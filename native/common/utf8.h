// The C library encodes only in the program's locale, which is often "C".
#pragma once

#include <cstdint>
#include <string>

namespace ikp {

inline void append_utf8(std::string& text, uint32_t code) {
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr uint8_t kLeading[] = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLeading[trailing] | code >> 6 * trailing);
  for (int left = trailing; left-- > 0;) text += static_cast<char>(0x80 | (code >> 6 * left & 0x3F));
}

}  // namespace ikp
