#include "base/errors.hpp"

#include <charconv>

namespace tilewright {

void append_text(std::string& text, std::string_view part) { text += part; }

void append_text(std::string& text, double part) {
  char digits[32];
  text.append(digits, std::to_chars(digits, digits + sizeof digits, part).ptr);
}

void append_text(std::string& text, DType part) { text += name_of(part); }

void append_text(std::string& text, const Dims& part) {
  text += '(';
  for (int axis = 0; axis < part.size(); ++axis) {
    if (axis > 0) text += ", ";
    append_text(text, part[axis]);
  }
  text += part.size() == 1 ? ",)" : ")";
}

}  // namespace tilewright
