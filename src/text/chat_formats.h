// The usual chat formats. A model's template is never run: it only says which it is, and gives its default system text.
#pragma once

#include <span>

#include "formats/language/vocabulary.h"
#include "hone/text.h"
#include "text/marked_text.h"

namespace hone::text {

/// Up to where the assistant's answer starts. Fails if the template is missing or of no known format.
MarkedText format_chat(const Vocabulary& vocabulary, std::span<const Message> messages);

}  // namespace hone::text
