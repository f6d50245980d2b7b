#include "troupe/chat_template.hpp"

#include "api/bridge.hpp"
#include "text/chat_template.hpp"

namespace troupe {

ChatTemplate ChatTemplate::load(const std::filesystem::path& model, const Tokenizer& tokenizer) {
  return core::guarded([&] {
    return ChatTemplate(std::make_shared<const core::ChatTemplate>(
        core::read_chat_templates(find_text_source(model)),
        core::Access::inner(tokenizer).named_tokens()));
  });
}

std::vector<TextPiece> ChatTemplate::render(std::string_view request) const {
  return core::guarded([&] {
    const core::MarkedText prompt = template_->render(request);
    std::vector<TextPiece> pieces;
    for (const auto& [text, trust] : prompt.pieces())
      pieces.push_back({text, trust == core::Trust::kTrusted});
    return pieces;
  });
}

}  // namespace troupe
